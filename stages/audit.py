"""Measure equivariance and aliasing, layer by layer, on validation images."""

import torch

from spherical.analysis.audit import audit
from spherical.data.splits import Split
from spherical.errors import exit_on_error
from spherical.files import rounded, write_json
from stages import paths
from stages.models import trained_models
from stages.params import read_params


def main() -> None:
    params = read_params()
    sources = Split.load(paths.SIGNALS / "validation.npz").sources[: params.analysis.audit_images]
    models = trained_models(params)
    results = {name: audit(model, torch.from_numpy(sources)) for name, model in models.items()}
    write_json(paths.OUTPUT / "audit.json", rounded(results, 3))


if __name__ == "__main__":
    with exit_on_error():
        main()
