"""Spectra, filters, turns and tilts, on validation inputs."""

from spherical.analysis.lens import lens
from spherical.data.store import open_split
from spherical.files import rounded, write_json
from spherical.workflows import paths
from spherical.workflows.stamps import run_stage
from spherical.workflows.trained import trained_models


def main(models: list[str], threads: int, images: int) -> None:
    validation = open_split(paths.SIGNALS, "validation")
    data = validation.inputs.first(images), validation.targets[:images]
    results = {name: lens(model, *data) for name, model in trained_models(models, threads)}
    write_json(paths.OUTPUT / "lens.json", rounded({"images": len(data[0]), "models": results}))


if __name__ == "__main__":
    run_stage("lens", main)
