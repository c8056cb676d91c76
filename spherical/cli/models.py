"""Commands that use a checkpoint."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spherical.cli.output import Json, show
from spherical.errors import SphericalError

Checkpoint = Annotated[
    str, Argument(help="A .pt file, or hf://buckets/NS/NAME/PREFIX/latest/M.pt.")
]


def predict(
    checkpoint: Checkpoint,
    images: Annotated[list[Path], Argument(help="Image files, or .npy arrays.")],
    rotate: Annotated[bool, Option("--rotate", help="Also answer under random rotations.")] = False,
    seed: Annotated[int, Option(min=0, help="Of those rotations.")] = 0,
    as_json: Json = False,
) -> None:
    """Print each image's class and its probability."""
    from spherical.inference import predict_files
    from spherical.loading import load

    answers, problems = predict_files(load(checkpoint), images, rotate, seed)
    show(answers, as_json)
    if problems:
        sys.exit("\n".join(f"error: {problem}" for problem in problems))


def evaluate(
    checkpoints: Annotated[list[str], Argument(help=".pt files, or hf://buckets/... URIs.")],
    data: Annotated[str, Option(help="As data.path; it needs a test set.")] = "data/mnist",
    sets: Annotated[int, Option(min=1, max=100, help="Rotated sets, seeded 1, 2, …")] = 3,
    as_json: Json = False,
) -> None:
    """Measure test accuracy, upright and rotated, with 95% intervals."""
    from spherical.analysis.evaluation import evaluate as measure
    from spherical.loading import load
    from spherical.training.resources import keep_freed_memory

    keep_freed_memory()
    models, seeds = {path: load(path) for path in checkpoints}, [*range(1, sets + 1)]
    rows = [{"checkpoint": path, **measure(model, data, seeds)} for path, model in models.items()]
    keys = [f"{kind}_{end}" for kind in ("canonical", "rotated") for end in ("acc", "low", "high")]
    brief = [{key: row[key] for key in ["checkpoint", "params", *keys]} for row in rows]
    show(brief, as_json, rows)


def audit(
    checkpoint: Checkpoint,
    images: Annotated[list[Path] | None, Argument(help="Default: random signals.")] = None,
    as_json: Json = False,
) -> None:
    """Measure equivariance and aliasing error, layer by layer."""
    from spherical.analysis.audit import audit as measure
    from spherical.inference import read_source
    from spherical.loading import load

    model = load(checkpoint)
    sources = None
    if images:
        import torch

        sources = torch.cat([read_source(model, path) for path in images])
    result = measure(model, sources)
    show([{"layer": name, **row} for name, row in result["layers"].items()], as_json, result)


def export(
    checkpoint: Checkpoint,
    output: Annotated[Path | None, Argument(help="Default: NAME.onnx, here.")] = None,
    force: Annotated[bool, Option("--force", help="Replace an existing file.")] = False,
    as_json: Json = False,
) -> None:
    """Write an ONNX model with a free batch size, checked in ONNX Runtime."""
    from spherical.export import export_onnx
    from spherical.loading import load

    output = output or Path(f"{Path(checkpoint).stem}.onnx")
    if output.exists() and not force:
        raise SphericalError(f"{output} exists; pass --force to replace it")
    row = {"file": str(output), "relative_error": export_onnx(load(checkpoint), output)}
    show([row], as_json, row)
