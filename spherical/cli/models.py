"""Commands that use a checkpoint."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spherical.cli.output import Json, show
from spherical.cli.reading import GridSpec, Sphere, Variables, listed, reading
from spherical.errors import SphericalError

# On a new machine, compiling the loops would take seconds, where so few take milliseconds.
FEW_PICTURES = 32

Checkpoint = Annotated[
    str, Argument(help="A .pt file, or hf://buckets/NS/NAME/PREFIX/latest/M.pt.")
]
Force = Annotated[bool, Option("--force", help="Replace existing files.")]
ModelFile = Annotated[
    Path | None, Option(help="The Python file that defines the model, if it is not in models/.")
]


def predict(
    checkpoint: Checkpoint,
    files: Annotated[list[Path], Argument(help="Images, arrays, or files on the sphere.")],
    rotate: Annotated[bool, Option("--rotate", help="Also answer under random rotations.")] = False,
    seed: Annotated[int, Option(min=0, help="Of those rotations.")] = 0,
    output: Annotated[Path | None, Option(help="Folder for maps. Default: predictions.")] = None,
    force: Force = False,
    variables: Variables = None,
    sphere: Sphere = None,
    grid: GridSpec = None,
    model_file: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Print each input's class or numbers, or write its predicted map."""
    from spherical.data.readers.pictures import is_picture
    from spherical.inference import predict_files, predict_maps
    from spherical.loading import load
    from spherical.ops.dispatch import without_loops

    few = len(files) <= FEW_PICTURES and all(map(is_picture, files))
    with without_loops() if few else nullcontext():
        model, settings = load(checkpoint, model_file), reading(variables, sphere, grid)
        if rotate if model.task.dense else output:
            option = "--rotate" if model.task.dense else "--output"
            raise SphericalError(f"{option} does not apply to a model of task: {model.task.name}")
        if model.task.dense:
            folder = output or Path("predictions")
            answers, problems = predict_maps(model, files, folder, force, **settings)
        else:
            answers, problems = predict_files(model, files, rotate, seed, **settings)
    show(answers, as_json)
    if problems:
        sys.exit("\n".join(f"error: {problem}" for problem in problems))


def evaluate(
    checkpoints: Annotated[list[str], Argument(help=".pt files, or hf://buckets/... URIs.")],
    data: Annotated[
        str, Option(help="As data.path. Its test set is used, or all of it if it has none.")
    ] = "data/mnist",
    labels: Annotated[str | None, Option(help="A variable or a CSV table, as data.labels.")] = None,
    label_column: Annotated[str | None, Option(help="That table's column.")] = None,
    targets: Annotated[str | None, Option(help="Comma-separated, as data.targets.")] = None,
    target_path: Annotated[str | None, Option(help="As data.target_path.")] = None,
    lead: Annotated[int | None, Option(min=1, help="Steps ahead, as data.lead.")] = None,
    sets: Annotated[int, Option(min=1, max=100, help="Rotated sets, seeded 1, 2, …")] = 3,
    variables: Variables = None,
    sphere: Sphere = None,
    grid: GridSpec = None,
    model_file: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Score checkpoints, upright and rotated, with 95% intervals."""
    from spherical.inference import evaluate_files
    from spherical.loading import load

    models = {path: load(path, model_file) for path in checkpoints}
    settings = reading(
        variables,
        sphere,
        grid,
        labels=labels,
        label_column=label_column,
        targets=listed(targets),
        target_path=target_path,
        lead=lead,
    )
    rows = [
        {"checkpoint": path, **evaluate_files(model, data, range(1, sets + 1), **settings)}
        for path, model in models.items()
    ]
    brief = []
    for row, model in zip(rows, models.values(), strict=True):
        ends = model.task.score, "low", "high"
        keys = [f"{kind}_{end}" for kind in ("canonical", "rotated") for end in ends]
        keys = ["checkpoint", "params", "images", *keys, f"baseline_{ends[0]}"]
        brief.append({key: row[key] for key in keys})
    show(brief, as_json, rows)
    for row in rows:
        for label, count in row["left_out"].items():
            note = f"{row['checkpoint']} has no class {label!r}; {count} inputs were left out"
            print(f"note: {note}", file=sys.stderr)


def audit(
    checkpoint: Checkpoint,
    files: Annotated[list[Path] | None, Argument(help="Default: random signals.")] = None,
    variables: Variables = None,
    sphere: Sphere = None,
    grid: GridSpec = None,
    model_file: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Measure equivariance and aliasing error, layer by layer."""
    from spherical.analysis.audit import audit as measure
    from spherical.data.sources import Sources
    from spherical.inference import read_sources
    from spherical.loading import load

    model, settings = load(checkpoint, model_file), reading(variables, sphere, grid)
    parts = [read_sources(model, path, **settings) for path in files or []]
    result = measure(model, Sources.joined(parts) if parts else None)
    show([{"layer": name, **row} for name, row in result["layers"].items()], as_json, result)
    for note in result["notes"]:
        print(f"note: {note}", file=sys.stderr)


def export(
    checkpoint: Checkpoint,
    output: Annotated[Path | None, Argument(help="Default: NAME.onnx, here.")] = None,
    projection: Annotated[
        bool, Option("--projection", help="Put the projection in the graph, so it takes images.")
    ] = False,
    force: Force = False,
    model_file: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Write an ONNX model with a free batch size, checked in ONNX Runtime."""
    from spherical.export import export_onnx
    from spherical.loading import load

    output = output or Path(f"{Path(checkpoint).stem}.onnx")
    if output.exists() and not force:
        raise SphericalError(f"{output} exists; pass --force to replace it")
    error = export_onnx(load(checkpoint, model_file), output, projection)
    row = {"file": str(output), "relative_error": error}
    show([row], as_json, row)
