"""Finished DVC experiments, which are git refs: ``refs/exps/BASELINE/NAME``."""

import json
from typing import NamedTuple

from spherical.errors import SphericalError
from spherical.workflows.tools import run

# Results of the baseline that would otherwise pass for the experiment's own.
BASELINE_RESULTS = [
    f"output/{name}"
    for name in (
        *("curves", "figures", "report.md", "details.md", "model_card.md"),
        *("data.json", "latency.json", "audit.json", "lens.json"),
    )
]
# dvc.lock names these in DVC's cache. The predictions hold some of the data.
CACHED = ("output/checkpoints/", "output/predictions.npz")


class Experiment(NamedTuple):
    name: str
    baseline: str
    commit: str


def finished_experiments() -> list[Experiment]:
    """Newest first."""
    form = "--format=%(objectname) %(refname:lstrip=2)"
    listing = run("git", "for-each-ref", "--sort=-creatordate", form, "refs/exps/??/*/*")
    found = []
    for line in listing.splitlines():
        commit, ref = line.split()
        start, rest, name = ref.split("/")
        found.append(Experiment(name, start + rest, commit))
    return found


class Recorder:
    """Commits runs as experiments on today's HEAD, without touching the index or the workspace."""

    def __init__(self) -> None:
        try:
            self.baseline = run("git", "rev-parse", "--verify", "HEAD").strip()
            run("git", "var", "GIT_COMMITTER_IDENT")
        except SphericalError as error:
            raise SphericalError(
                f"experiments need a git repository with a commit and an author: {error}"
            ) from None
        self._prefix = run("git", "rev-parse", "--show-prefix").rstrip("\n")
        self._visible = _listed("ls-files", "--cached", "--others", "--exclude-standard")
        self._deleted = _listed("diff", "--relative", "--name-only", "--diff-filter=D", "HEAD")

    def finished(self) -> set[str]:
        return {found.name for found in finished_experiments() if found.baseline == self.baseline}

    def record(self, name: str, sources: dict[str, bytes], results: dict[str, bytes]) -> None:
        """Only these files differ from the baseline's, so no data can enter git."""
        files = {path: text for path, text in sources.items() if path in self._visible}
        files |= {path: text for path, text in results.items() if not path.startswith(CACHED)}
        stream = [
            f"commit refs/exps/{self.baseline[:2]}/{self.baseline[2:]}/{name}\n".encode(),
            f"committer {run('git', 'var', 'GIT_COMMITTER_IDENT')}".encode(),
            _sized(f"dvc: commit experiment {name}".encode()),
            f"from {self.baseline}\n".encode(),
            *(f"D {self._quoted(path)}\n".encode() for path in [*BASELINE_RESULTS, *self._deleted]),
        ]
        for path, content in files.items():
            stream += [f"M 644 inline {self._quoted(path)}\n".encode(), _sized(content)]
        run("git", "fast-import", "--quiet", "--force", given=b"".join(stream))

    def _quoted(self, path: str) -> str:
        return json.dumps(self._prefix + path, ensure_ascii=False)


def _listed(command: str, *options: str) -> set[str]:
    listing = run("git", command, "-z", *options, "--", "*.py", "*.j2", "dvc.yaml", "params.yaml")
    return set(listing.split("\0")[:-1])


def _sized(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
