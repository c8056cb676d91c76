"""Train one model from its recipe."""

import sys

import torch

from spherical.checkpoints import save
from spherical.data.splits import Split
from spherical.errors import exit_on_error
from spherical.files import read_json, write_json
from spherical.models.factory import make_model
from spherical.training.loop import train
from spherical.training.settings import TrainingSettings
from stages import paths


def main(name: str) -> None:
    recipe = read_json(paths.PLAN / "models" / f"{name}.json")
    settings = TrainingSettings(**recipe["training"])
    torch.set_num_threads(settings.threads)
    torch.manual_seed(settings.seed)
    model = make_model(**recipe["model"], **read_json(paths.SIGNALS / "dataset.json")["config"])
    training, validation = (Split.load(paths.SIGNALS / f"{s}.npz") for s in ("train", "validation"))
    history = train(model, training, validation, settings, label=name)
    save(model, paths.checkpoint(name))
    write_json(paths.OUTPUT / "curves" / f"{name}.json", history)


if __name__ == "__main__":
    with exit_on_error():
        main(sys.argv[1])
