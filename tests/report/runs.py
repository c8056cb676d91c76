"""Small runs with real result files, made in this process."""

import numpy as np

import spherical
from spherical.analysis.lens import lens
from spherical.analysis.samples import samples
from spherical.data.dataset import project_data
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.settings import DataSettings
from spherical.data.store import open_split
from spherical.files import read_json, rounded, write_json
from spherical.models.answers import answers
from spherical.tasks import TASKS
from spherical.training.settings import TrainingSettings

MACHINE = {"cpu": "a CPU", "system": "Linux", "cores": 1, "threads": 1}
SMALL = {"spectral": {"dim": 2, "lmax": 2}}


def small_run(folder, data, models=SMALL, rank=1, projection=None, epochs=0, task="classification"):
    """The arguments of `write_report`. With no ``epochs`` the models are untrained."""
    output, store = folder / "output", folder / "store"
    settings = ProjectionSettings(**{"band_limit": 2} if projection is None else projection)
    project_data(DataSettings(**data), settings, spherical.icosphere(rank), store, TASKS[task])
    train, validation, test = (open_split(store, name) for name in ("train", "validation", "test"))
    results = {name: {} for name in ("metrics", "confusions", "audit", "lens", "latency")}
    predictions = {}
    for index, (name, options) in enumerate(models.items()):
        config = read_json(store / "config.json") | {"task": task}
        model = spherical.make_model(name, **config, options=options)
        scoring, score = model.task, model.task.score
        history = [{"epoch": 1, "loss": 1.0, f"validation_{score}": 0.5}]
        if epochs:
            history = spherical.fit(model, *train, validation=validation, epochs=epochs)
        spherical.save(model, output / f"checkpoints/{name}.pt")
        write_json(output / f"curves/{name}.json", history)
        wanted, checked = scoring.encode(test.targets), scoring.encode(validation.targets)
        upright, turned = (answers(model, test.inputs, seed, wanted) for seed in (None, 1))
        validated = scoring.scored(checked, answers(model, validation.inputs, 0, checked))
        results["metrics"][name] = scoring.summary(wanted, upright, turned[None]) | {
            "params": model.parameter_count(),
            f"validation_rotated_{score}": validated,
        }
        results["confusions"][name] = {
            "canonical": scoring.confusions(wanted, upright),
            "rotated": scoring.confusions(wanted, turned),
        }
        results["audit"][name] = rounded(spherical.audit(model, validation.inputs.first(60)), 3)
        results["lens"][name] = lens(model, *validation)
        results["latency"][name] = {"median_ms": 1.0 + index, "p95_ms": 2.0 + index}
        predictions |= {f"{name}/{key}": array for key, array in samples(model, *test).items()}
    results["lens"] = {"models": results["lens"]}
    results["latency"] = {"machine": MACHINE, "models": results["latency"]}
    for name, content in results.items():
        write_json(output / f"{name}.json", content)
    np.savez(output / "predictions.npz", **predictions)
    return output, store, dict.fromkeys(models, TrainingSettings().model_dump()), [1]
