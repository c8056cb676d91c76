"""List and download published runs, verifying every file."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from huggingface_hub import BucketFile, cached_assets_path

from spherical.errors import SphericalError
from spherical.files import sha256, write_file
from spherical.hub.bucket import Folder
from spherical.hub.manifest import RUN_ID, read_manifest

_CHECKPOINT_URI = re.compile(
    r"(?P<folder>hf://buckets/[^/]+/[^/]+.*?)"
    rf"(/(latest|runs/(?P<run>{RUN_ID}))(/checkpoints)?)?/(?P<name>\w[\w.-]*)\.pt"
)


def list_runs(uri: str) -> list[dict[str, Any]]:
    """The complete runs under ``uri``, oldest first."""
    folder = Folder(uri)

    def listing() -> list[dict[str, Any]]:
        entries = folder.api.list_bucket_tree(folder.bucket, f"{folder.prefix}runs", recursive=True)
        files = {
            e.path.removeprefix(folder.prefix): e for e in entries if isinstance(e, BucketFile)
        }
        latest, runs = folder.latest(), []
        for path, file in files.items():
            if match := re.fullmatch(rf"runs/({RUN_ID})/manifest\.json", path):
                inside = [Path(p) for p in files if p.startswith(f"runs/{match[1]}/checkpoints/")]
                runs.append(
                    {
                        "run": match[1],
                        "published": file.mtime.isoformat() if file.mtime else "",
                        "latest": match[1] == latest,
                        "models": sorted(p.stem for p in inside if p.suffix == ".pt"),
                    }
                )
        return sorted(runs, key=lambda run: run["published"])

    if not (runs := folder.attempt(listing)):
        raise SphericalError(f"no run is published under {uri}")
    return runs


def download_run(uri: str, target: Path, run: str = "latest") -> list[Path]:
    """Copy a verified run into ``target``, which must not hold other files of the same names."""
    files = {target / name: path.read_bytes() for name, path in _cached(uri, run).items()}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise SphericalError(f"{path} exists and differs from the run's; choose another folder")
    for path, content in files.items():
        write_file(path, content)
    return [*files]


def fetch_checkpoint(uri: str) -> Path:
    """The local copy of ``PREFIX/latest/NAME.pt`` or ``PREFIX/runs/ID/checkpoints/NAME.pt``."""
    match = _CHECKPOINT_URI.fullmatch(uri)
    if not match:
        raise SphericalError(
            f"{uri} is not of the form hf://buckets/NS/NAME/PREFIX/latest/MODEL.pt"
        )
    pair = [f"checkpoints/{match['name']}{suffix}" for suffix in (".pt", ".json")]
    return _cached(match["folder"], match["run"] or "latest", pair)[pair[0]]


def _cached(uri: str, run: str, only: Collection[str] | None = None) -> dict[str, Path]:
    """Verified files of a run, in the cache. Files that are there already are not downloaded."""
    folder = Folder(uri)
    return folder.attempt(lambda: _fetch(folder, run, only))


def _fetch(folder: Folder, run: str, only: Collection[str] | None) -> dict[str, Path]:
    chosen = folder.latest() if run == "latest" else run
    if chosen is None:
        raise SphericalError(
            f"no run is published under {folder.uri}: it has no latest.json. Bare weights, such "
            "as the model card's own files, lack the config that says how to rebuild the model"
        )
    if not re.fullmatch(RUN_ID, chosen):
        raise SphericalError(f"{chosen!r} is not a run id; `spherical fetch URI` lists them")
    remote = f"runs/{chosen}/"
    local = cached_assets_path("spherical", sha256(folder.uri.encode())[:16], chosen)

    def refresh(expected: dict[str, str | None]) -> None:
        contents = folder.read([remote + path for path in expected]) if expected else {}
        for path, digest in expected.items():
            if remote + path not in contents:
                raise SphericalError(f"{folder.uri}/{remote}{path} is missing")
            if digest is None:
                read_manifest(contents[remote + path], chosen)
            elif sha256(contents[remote + path]) != digest:
                raise SphericalError(f"{folder.uri}/{remote}{path} does not match its checksum")
            write_file(local / path, contents[remote + path])

    manifest = local / "manifest.json"
    # The id vouches for the checkpoints; a repair may have replaced the other files.
    if only is None or not manifest.is_file():
        refresh({"manifest.json": None})
    checksums = read_manifest(manifest.read_bytes(), chosen)
    wanted = [*checksums] if only is None else [*only]
    if absent := [path for path in wanted if path not in checksums]:
        models = ", ".join(Path(path).name for path in checksums if path.endswith(".pt"))
        raise SphericalError(f"run {chosen} has no {absent[0]}; it has {models}")
    cached = {
        p
        for p in wanted
        if (local / p).is_file() and sha256((local / p).read_bytes()) == checksums[p]
    }
    refresh({path: checksums[path] for path in wanted if path not in cached})
    return {path: local / path for path in [*wanted, "manifest.json"]}
