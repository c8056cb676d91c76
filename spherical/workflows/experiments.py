"""Finished DVC experiments, which are git refs: ``refs/exps/BASELINE/NAME``."""

from typing import NamedTuple

from spherical.workflows.tools import run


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
