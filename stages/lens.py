"""Spectra, filters, turns and tilts, on validation images."""

from spherical.analysis.lens import lens
from spherical.data.splits import Split
from spherical.errors import exit_on_error
from spherical.files import rounded, write_json
from stages import paths
from stages.models import trained_models
from stages.params import read_params


def main() -> None:
    params = read_params()
    validation = Split.load(paths.SIGNALS / "validation.npz")
    data = Split(*(part[: params.analysis.lens_images] for part in validation))
    results = {name: lens(model, data) for name, model in trained_models(params).items()}
    write_json(paths.OUTPUT / "lens.json", rounded({"images": len(data.labels), "models": results}))


if __name__ == "__main__":
    with exit_on_error():
        main()
