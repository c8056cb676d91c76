"""Commands that look at data."""

from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from spherical.cli.output import Json, show
from spherical.cli.reading import GridSpec, Sphere, Variables, reading
from spherical.errors import SphericalError

MAX_DRAWN = 6


def inspect(
    file: Annotated[Path, Argument(help="A FITS, NetCDF, Zarr, GIFTI, FreeSurfer or .npy file.")],
    variables: Variables = None,
    sphere: Sphere = None,
    grid: GridSpec = None,
    example: Annotated[int, Option(min=0, help="The one to draw, counted from 0.")] = 0,
    picture: Annotated[
        Path | None, Option(help="The PNG to write. Default: a new one here, named as the file.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace an existing picture.")] = False,
    as_json: Json = False,
) -> None:
    """Say what a file on the sphere holds, and draw it."""
    from spherical.data.fields import open_fields, split_name

    if picture is None:
        stem = split_name(file)[0]
        names = (Path(f"{stem}.png" if n == 1 else f"{stem}-{n}.png") for n in count(1))
        picture = next(name for name in names if force or not name.exists())
    elif picture.suffix.lower() != ".png":
        raise SphericalError(f"the picture is a PNG, so {picture} must end in .png")
    elif picture.exists() and not force:
        raise SphericalError(f"{picture} exists; pass --force to replace it")
    fields = open_fields(file, **reading(variables, sphere, grid))
    if example >= len(fields):
        raise SphericalError(f"{file} has {len(fields)} examples, so none has the number {example}")

    from spherical.analysis.inspection import inspection
    from spherical.files import replacing
    from spherical.report.globe import plot

    found: dict[str, Any] = inspection(fields) | {"picture": str(picture)}
    if not as_json:
        print(_opening(found), end="\n\n")
    show([_row(channel) for channel in found["channels"]], as_json, found)
    figure = plot(
        fields[example][:, :MAX_DRAWN],
        fields.grid,
        names=fields.names[:MAX_DRAWN],
        units=fields.units[:MAX_DRAWN],
        inside=fields.seen_from_inside,
    )
    with replacing(picture) as scratch:
        figure.savefig(scratch, format="png")
    if not as_json:
        some = f"the first {MAX_DRAWN} channels of " * (len(fields.names) > MAX_DRAWN)
        print("", *_remarks(found), f"Drew {some}example {example} in {picture}.", sep="\n")


def _opening(found: dict[str, Any]) -> str:
    examples = f"{found['examples']:,}"
    if len(found["axes"]) > 1:
        examples += f" ({' × '.join(f'{size:,} {axis}' for axis, size in found['axes'].items())})"
    lines = {
        "file": found["file"],
        "grid": f"{found['grid']}, {found['points']:,} points",
        "examples": examples,
        "times": " to ".join(dict.fromkeys(found["times"] or ())),
        "not read": ", ".join(found["unused"]),
    }
    return "\n".join(f"{key + ':':10}{text}" for key, text in lines.items() if text)


def _row(channel: dict[str, Any]) -> dict[str, Any]:
    degree, share = channel["degree"], channel["share"]
    if share is not None and share < 0.99:
        degree = f"above {degree}, which holds {share:.1%}"
    return {
        "channel": channel["name"],
        "units": channel["units"],
        **{end: None if channel[end] is None else f"{channel[end]:.7g}" for end in ("min", "max")},
        "missing": f"{100 * channel['missing']:.3g}%",
        "degree for 99% of the variance": degree,
    }


def _remarks(found: dict[str, Any]) -> list[str]:
    samples = {"ranges and missing shares": "examples_in_ranges", "degrees": "examples_in_degrees"}
    return [
        f"The {figures} are from {found[key]:,} of the examples, spread through the file."
        for figures, key in samples.items()
        if found[key] < found["examples"]
    ]
