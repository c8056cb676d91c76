"""The stamps: for each stage and model, all that its results depend on but other stages' files."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

from diskcache import Cache

from spherical.data.listing import url_checksums
from spherical.data.settings import DataSettings
from spherical.files import sha256, write_json
from spherical.workflows import paths
from spherical.workflows.contents import data_digest
from spherical.workflows.imports import model_module
from spherical.workflows.leftovers import remove_leftovers
from spherical.workflows.memo import digest, open_memo
from spherical.workflows.params import Params
from spherical.workflows.stamps import ADDED_FOLDERS, project_imports

Stamp = dict[str, Any]
TEMPLATES = Path(__file__).parents[1] / "report/templates"
# The stages that load every model, and so run its code.
MEASURING = ("evaluate", "latency", "audit", "lens")


def write_plan(params: Params) -> None:
    with open_memo() as memo:
        for stage, stamp in Planner(memo).stamps(params).items():
            write_json(paths.stamp(stage), stamp)
        remove_leftovers(params, memo)


class Planner:
    """Checks params and stamps them. It looks at the code and the data once, for any number."""

    def __init__(self, memo: Cache) -> None:
        self.memo, self.imports = memo, project_imports(memo)
        self._data = cache(self._read_data)

    def stamps(self, params: Params) -> dict[str, Stamp]:
        data = self._data(params.data.model_dump_json())
        recipes = self._recipes(params, data)
        modules = {name: model_module(params.architecture(name)) for name in params.models}
        stamps: dict[str, Stamp] = {
            f"train@{name}": {"settings": recipe}
            | self.imports.reached("stages.train", modules[name])
            for name, recipe in recipes.items()
        }
        for stage, settings in _stage_settings(params).items():
            stamps[stage] = {"settings": settings, **self.imports.reached(f"stages.{stage}")}
        models = self.imports.reached(*modules.values())
        for stage in MEASURING:
            stamps[stage] |= {f"model_{key}": value for key, value in models.items()}
        stamps["project"] |= data
        templates = {path.name: sha256(path.read_bytes()) for path in TEMPLATES.glob("*.j2")}
        stamps["report"]["templates"] = digest(templates)
        return stamps

    def _read_data(self, settings: str) -> Stamp:
        data = DataSettings.model_validate_json(settings)
        return {
            "data": data_digest(data, self.memo),
            "downloads": digest(url_checksums(data)),
            "class_names": data.model_dump(mode="json")["class_names"],
        }

    def _recipes(self, params: Params, data: Stamp) -> dict[str, Stamp]:
        """Building the models needs torch, so a set that has passed is not built again."""
        asked = params.model_dump_json(exclude={"evaluation", "latency", "analysis", "publish"})

        def key() -> str:
            modules = [model_module(params.architecture(name)) for name in params.models]
            code = self.imports.reached("spherical.workflows.recipes", *modules)
            return f"recipes {digest(asked, data, code)}"

        if (recipes := self.memo.get(key())) is None:
            from spherical.workflows.recipes import checked_recipes

            before = set(sys.path)
            recipes = checked_recipes(params)
            self._search_too(
                [Path(folder).resolve() for folder in sys.path if folder not in before]
            )
            self.memo[key()] = recipes
        return recipes

    def _search_too(self, folders: list[Path]) -> None:
        """Those inside the project are kept relative, so that each copy of it finds its own."""
        here, known = Path.cwd(), self.memo.get(ADDED_FOLDERS, [])
        names = [str(f.relative_to(here) if f.is_relative_to(here) else f) for f in folders]
        if new := [name for name in names if name not in known]:
            self.memo[ADDED_FOLDERS] = [*known, *new]
            self.imports = project_imports(self.memo)


def _stage_settings(params: Params) -> dict[str, dict[str, Any]]:
    """The keyword arguments of each stage's `main`."""
    models, seeds = [*params.models], params.evaluation.rotation_seeds
    measuring = {"models": models, "threads": params.training.threads}
    return {
        "icosphere": {"rank": params.rank},
        "project": {"task": params.task, "projection": params.projection.model_dump(mode="json")},
        "evaluate": measuring,
        "metrics": {"models": models, "seeds": seeds},
        "latency": {"models": models, **params.latency.model_dump()},
        "audit": measuring | {"images": params.analysis.audit_images},
        "lens": measuring | {"images": params.analysis.lens_images},
        "report": {
            "training": {name: params.training_of(name).model_dump() for name in models},
            "seeds": seeds,
            # An experiment commits its figures to git.
            "inputs": bool(params.publish.pictures) or not paths.in_experiment(),
        },
        "publish": {"models": models, "publish": params.publish.model_dump()},
    }
