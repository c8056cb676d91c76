"""Each channel's statistics, measured on the training inputs in float64."""

from typing import Any, TypeVar

import numpy as np

from spherical.data.checks import Located, located
from spherical.data.inputs import InputSpec
from spherical.data.moments import Moments
from spherical.data.projection import Projection
from spherical.data.values import SCALED_TYPES, as_values
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.grids import grid_from_spec

Spec = TypeVar("Spec", bound=InputSpec)

# The sample of flat images that is put on the sphere has about this many values.
SAMPLE_VALUES = 2**22
# These may be real values, or may stand for missing ones.
SUSPECTS = np.array(
    [-999, -999.9, -9999, -99999, -32767, -32768, -9.99e8, 9999, 99999, 32767], np.float32
)
SUSPECT_FROM = 1e15


def measure(spec: Spec, inputs: Any, grid: Grid | None = None) -> Spec:
    """``spec`` with the statistics of ``inputs``. Missing values enter none of them."""
    given = located(spec, grid_from_spec(spec.grid), inputs, grid)
    if not len(given.inputs):
        raise SphericalError("there are no training inputs")
    flat = given.grid is None and spec.projection.flat
    moments, sample, seen = Moments(spec.channels), [], 0
    size = max(len(grid_from_spec(spec.grid)) * spec.channels, int(np.prod(given.inputs.shape[1:])))
    stride = max(1, len(given.inputs) * size // SAMPLE_VALUES)
    for values in given.chunks():
        moments.add(values, None if flat else _areas(given))
        if flat:
            sample.append(values[-seen % stride :: stride].copy())
        seen += len(values)
    _require_usable(spec, given, moments)
    kind = given.inputs.dtype.name
    found: dict[str, Any] = {
        "input_range": np.stack([moments.low, moments.high], axis=1).tolist(),
        "input_dtype": kind,
        "image_shape": list(given.inputs.shape[1:3]) if given.grid is None else None,
        "image_units": kind in SCALED_TYPES
        or bool(moments.low.min() >= 0 and moments.high.max() <= 1),
        "limits_band": given.grid is not None and spec.projection.sampling != "point",
    }
    if flat:
        images = np.concatenate(sample)
        found["background"] = _edge_values(images, moments.mean).tolist()
        mean, std = _on_the_sphere(spec.model_copy(update=found), images, moments)
    else:
        mean, std = moments.scales(spec.vectors)
        found["background"] = mean.tolist()
    # A constant channel says nothing; it is centred, and keeps its rounding errors small.
    std = np.where((std > 0) & (moments.high > moments.low), std, np.maximum(abs(mean), 1))
    return spec.model_copy(update=found | {"input_mean": mean.tolist(), "input_std": std.tolist()})


def _areas(given: Located) -> np.ndarray:
    if given.grid is not None:
        return given.grid.weights
    height, width = given.inputs.shape[1:3]
    return np.repeat(np.sin((np.arange(height) + 0.5) * np.pi / height), width)


def _require_usable(spec: InputSpec, given: Located, moments: Moments) -> None:
    for channel in np.flatnonzero(moments.sums[0] == 0):
        raise SphericalError(f"every training value of {spec.channel_name(channel)} is missing")
    if (moments.low == moments.high).all():
        raise SphericalError("every training input is blank")
    extremes = np.stack([moments.low, moments.high])
    with np.errstate(over="ignore"):
        suspect = np.isin(extremes.astype(np.float32), SUSPECTS) | (abs(extremes) > SUSPECT_FROM)
    if not suspect.any():
        return
    rest = Moments(spec.channels)
    for values in given.chunks():
        left_out = (values == np.where(suspect[0], moments.low, np.nan)) | (
            values == np.where(suspect[1], moments.high, np.nan)
        )
        rest.add(np.where(left_out, np.nan, values), None)
    gaps = np.stack([rest.low - moments.low, moments.high - rest.high])
    for end, channel in np.argwhere(
        suspect & (rest.high > rest.low) & (gaps > 2 * (rest.high - rest.low))
    ):
        raise SphericalError(
            f"{spec.channel_name(channel)} holds {extremes[end, channel]:g}, far from all its "
            f"other values ({rest.low[channel]:g} to {rest.high[channel]:g}). If that stands for "
            "missing data, replace it with NaN, or declare it as the file's fill value"
        )


def _edge_values(images: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The median along the images' edges, which moves with a channel's units as zero would not."""
    edges = np.concatenate([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]], axis=1)
    medians = np.ma.median(np.ma.masked_invalid(edges.astype(np.float64)), axis=(0, 1))
    return np.where(np.ma.getmaskarray(medians), mean, medians)


def _on_the_sphere(
    spec: InputSpec, images: np.ndarray, pixels: Moments
) -> tuple[np.ndarray, np.ndarray]:
    """A map gives an image's parts unequal areas, and puts the background round them."""
    unscaled = {"input_mean": spec.background, "input_std": None, "input_range": None}
    projection = Projection(spec.model_copy(update=unscaled))
    moments = Moments(spec.channels)
    moments.add(
        as_values(projection.signals(projection.encode(images)[:], float64=True).numpy()), None
    )
    # A rare feature may be absent from the sample.
    return moments.mean, np.where(moments.std > 1e-6 * pixels.std, moments.std, pixels.std)
