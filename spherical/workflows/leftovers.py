"""Removing what stages wrote for params that are gone. DVC forgets a removed stage's files."""

from pathlib import Path

from diskcache import Cache

from spherical.files import read_json, read_yaml
from spherical.hub.settings import PRIVATE_FIGURES
from spherical.workflows import paths
from spherical.workflows.memo import written_key
from spherical.workflows.params import Params


def remove_leftovers(params: Params, memo: Cache) -> None:
    """A file goes only if it holds just what a stage wrote, so a user's own files stay."""
    others = [
        path
        for pattern in paths.trained_files("*")
        for path in Path().glob(str(pattern))
        if path.stem not in params.models
    ]
    # The memo knows the files of a run that `git checkout` has since taken out of the lock.
    recorded = _in_lock() if others else set()
    for path in others:
        if path.is_file() and ((key := written_key(path)) in recorded or key in memo):
            path.unlink()
    planned = map(paths.predictions, [None, *params.evaluation.rotation_seeds])
    for path in set(paths.PREDICTIONS.glob("*.npz")) - set(planned):
        path.unlink()
    # An experiment would commit the pictures of the data that an earlier `dvc repro` drew.
    described = paths.OUTPUT / "data.json"
    private = described.is_file() and not read_json(described)["is_mnist"]
    if private and paths.in_experiment() and not params.publish.pictures:
        for figure in PRIVATE_FIGURES:
            (paths.OUTPUT / figure).unlink(missing_ok=True)


def _in_lock() -> set[str]:
    stages = read_yaml(paths.LOCK)["stages"] if paths.LOCK.is_file() else {}
    outs = (out for stage in stages.values() for out in stage.get("outs", []))
    return {written_key(Path(out["path"]), out["md5"]) for out in outs if "md5" in out}
