"""Checking each model's settings by building it, for the real data's grid, channels and classes."""

from contextlib import chdir
from typing import Any

from spherical.data.dataset import outline
from spherical.errors import SphericalError
from spherical.models.factory import make_model
from spherical.tasks import TASKS
from spherical.training.resources import has_device, require_memory, require_trainable
from spherical.workflows import paths
from spherical.workflows.params import Params

Tree = dict[str, Any]


def checked_recipes(params: Params) -> dict[str, Tree]:
    """Just what each model uses: `lmax` is in its recipe only if it has that option."""
    with chdir(paths.workspace()):
        config = outline(params.data, params.projection, params.rank, TASKS[params.task])
    return {name: _checked_recipe(params, name, config) for name in params.models}


def _checked_recipe(params: Params, name: str, config: Tree) -> Tree:
    own, training = params.entry(name).options, params.training_of(name)
    recipe: Tree = {"name": params.architecture(name), "task": params.task, "rank": params.rank}
    try:
        model = make_model(**config | recipe, options=params.shared_options() | own)
        if unused := sorted(set(own) - set(model.config.options)):
            raise SphericalError(f"options.{unused[0]}: {recipe['name']} has no such option")
        require_trainable(model, training)
        # Another machine may have trained the model, or be about to. If not, `train` refuses.
        if has_device(training.device):
            require_memory(model.to(training.device), training.batch_size)
    except SphericalError as error:
        raise SphericalError(f"params.yaml: models.{name}: {error}") from None
    return {"model": recipe | {"options": model.config.options}, "training": training.model_dump()}
