"""Measure equivariance and aliasing, layer by layer, on validation inputs."""

from spherical.analysis.audit import audit
from spherical.data.store import open_split
from spherical.files import rounded, write_json
from spherical.workflows import paths
from spherical.workflows.stamps import run_stage
from spherical.workflows.trained import trained_models


def main(models: list[str], threads: int, images: int) -> None:
    inputs = open_split(paths.SIGNALS, "validation").inputs.first(images)
    results = {name: audit(model, inputs) for name, model in trained_models(models, threads)}
    write_json(paths.OUTPUT / "audit.json", rounded(results, 3))


if __name__ == "__main__":
    run_stage("audit", main)
