"""The work of the `train` stage."""

from typing import Any

import torch

from spherical.checkpoints import save
from spherical.data.store import open_split
from spherical.files import read_json, write_json
from spherical.geometry.icosphere import Icosphere
from spherical.models.factory import make_model
from spherical.training.fitting import fit
from spherical.workflows import paths
from spherical.workflows.memo import digest, open_memo, written_key


def train_model(
    name: str, recipe: dict[str, Any], training: dict[str, Any], mesh: Icosphere
) -> None:
    """Write a model's checkpoint and its curve. An interrupted training continues."""
    config = read_json(paths.SIGNALS / "config.json")
    torch.set_num_threads(training["threads"])
    torch.manual_seed(training["seed"])
    model = make_model(**config | recipe, mesh=mesh)

    stamps = [read_json(paths.stamp(stage)) for stage in (f"train@{name}", "icosphere", "project")]
    identity = digest([each | {"class_names": None} for each in [*stamps, config]])
    with open_memo() as memo:
        last = memo.get(f"trained {identity}")
        # New names for the classes belong in the checkpoint, but change none of its weights.
        if last and last["class_names"] != model.config.class_names:
            model.load_state_dict(last["state"])
            history = last["history"]
        else:
            resume = paths.RESUME / f"{name}.{digest(identity, config)}.pt"
            for outdated in set(paths.RESUME.glob(f"{name}.*.pt")) - {resume}:
                outdated.unlink()
            train, validation = (open_split(paths.SIGNALS, s) for s in ("train", "validation"))
            history = fit(
                model, *train, validation=validation, resume=resume, label=name, **training
            )
        save(model, paths.checkpoint(name))
        # Also under a name that is the same for every task, for the plots of dvc.yaml.
        score = f"validation_{model.task.score}"
        write_json(paths.curve(name), [row | {"validation_score": row[score]} for row in history])
        trained = {"state": model.state_dict(), "history": history}
        memo[f"trained {identity}"] = trained | {"class_names": model.config.class_names}
        for path in paths.trained_files(name):
            memo[written_key(path)] = True
