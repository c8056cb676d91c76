"""Image files, however they were saved, as arrays that keep their depth."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps
from PIL.ExifTags import Base as Tag

from spherical.data.projection_settings import ProjectionSettings
from spherical.data.values import SCALED_TYPES, as_values
from spherical.errors import SphericalError
from spherical.limits import MAX_IMAGE_PIXELS

# Pillow also opens formats that hold no picture, such as FITS, and misreads them.
PICTURE_FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TGA", "TIFF", "WEBP")
PICTURE_SUFFIXES = frozenset(
    suffix for suffix, kind in Image.registered_extensions().items() if kind in PICTURE_FORMATS
)
# Side of MNIST's images, and of the box that its digits were scaled to fit.
MNIST_SIDE, MNIST_BOX = 28, 20
# Ink must differ from the paper by this much, out of 255.
MIN_CONTRAST = 16
# A small digit on a large page must keep its detail until it is found.
SEARCH_SIDE = 2048


class Header(NamedTuple):
    size: tuple[int, int]
    dtype: np.dtype
    grey: bool
    transparent: bool


def read_header(path: Path) -> Header:
    with _opened(path) as file:
        grey = Image.getmodebase(file.mode) == "L"
        return Header(file.size, _value_type(file), grey, file.has_transparency_data)


def read_image(path: Path, longest_side: int) -> tuple[Image.Image, np.dtype]:
    """An upright, opaque image, averaged down if it is larger than needed, and its values' type.

    The mode is L or RGB for uint8, and F for all deeper types.
    """
    with _opened(path) as file:
        dtype = _value_type(file)
        file.draft(None, (2 * longest_side, 2 * longest_side))
        upright = ImageOps.exif_transpose(file)
        if dtype == np.uint8:
            image = _opaque(upright)
        else:
            # Fill values must become NaN before they are averaged with their neighbours.
            image = Image.fromarray(as_values(np.asarray(upright).astype(dtype).astype(np.float32)))
    image.thumbnail((longest_side, longest_side), Image.Resampling.BILINEAR)
    return image, dtype


def read_fitted(
    path: Path, shape: list[int] | None, channels: int, projection: ProjectionSettings
) -> np.ndarray:
    """``(height, width, 1 or 3)``. A panorama is stretched to ``shape``, and others are padded."""
    image, dtype = read_image(path, max(projection.longest_side, *shape or [0]))
    size, smooth = (shape[1], shape[0]) if shape else image.size, Image.Resampling.BILINEAR
    if image.mode == "RGB" and channels != 3:
        image = image.convert("L")
    if projection.flat:
        # Zero is black in a picture, but means nothing in other units.
        colour = None if dtype.name in SCALED_TYPES else _edge_median(np.asarray(image))
        image = ImageOps.pad(image, size, smooth, colour)  # type: ignore[arg-type]
    pixels = np.atleast_3d(np.asarray(image.resize(size, smooth)))
    if dtype == np.uint16:
        pixels = pixels.round().astype(dtype)
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3 if channels == 3 else 1))


def read_as_mnist(path: Path) -> np.ndarray:
    """Light ink on black, scaled into a 20-pixel box, its centre of mass in the middle of 28."""
    image, dtype = read_image(path, SEARCH_SIDE)
    grey = np.asarray(image if image.mode == "F" else image.convert("L"), np.float32)
    grey = grey * (255 / SCALED_TYPES.get(dtype.name, 1))
    paper = _edge_median(grey)
    darker, lighter = paper - grey.min(), grey.max() - paper
    if not max(darker, lighter) >= MIN_CONTRAST:
        raise SphericalError(f"{path} is blank")
    ink = ((paper - grey) / darker if darker > lighter else (grey - paper) / lighter).clip(0, 1)
    # Paper grain and JPEG ringing would shift the centre of mass.
    ink[ink < 0.08] = 0
    rows, columns = np.nonzero(ink > 0.25)
    extent = max(np.ptp(rows), np.ptp(columns)) + 1
    already_to_scale = max(ink.shape) == MNIST_SIDE and abs(extent - MNIST_BOX) <= 2
    half = MNIST_SIDE / 2 * (1 if already_to_scale else extent / MNIST_BOX)
    row, column = (
        np.average(np.arange(len(mass)) + 0.5, weights=mass) for mass in (ink.sum(1), ink.sum(0))
    )
    # MNIST moved its digits by whole pixels to index 14, which is half a pixel past the middle.
    offset = half / MNIST_SIDE
    left, top = round(column - offset - half), round(row - offset - half)
    square = Image.fromarray(ink).crop((left, top, left + round(2 * half), top + round(2 * half)))
    scaled = np.asarray(square.resize((MNIST_SIDE, MNIST_SIDE), Image.Resampling.LANCZOS))
    return (255 * scaled.clip(0, 1)).round().astype(np.uint8)[..., None]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    formats = [kind for kind in PICTURE_FORMATS if kind in Image.OPEN]
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory and then turns it wrongly.
        # The size check below replaces its warning about large images.
        with (
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as content,
            Image.open(content, formats=formats) as file,
        ):
            if file.width * file.height > MAX_IMAGE_PIXELS:
                raise ValueError(f"it has more than {MAX_IMAGE_PIXELS:,} pixels")
            # A camera's JPEG (MPO) may hold previews after the picture.
            if file.format != "MPO" and getattr(file, "is_animated", False):
                raise ValueError("it has several pages or frames; save each in a file of its own")
            yield file
    except Image.UnidentifiedImageError:
        raise SphericalError(
            f"{path} is unreadable as an image: it is damaged, or is none of {', '.join(formats)}, "
            "or has a kind of pixel that needs an .npy file, such as float64"
        ) from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SphericalError(f"{path} is unreadable as an image: {error}") from None


def _value_type(file: Any) -> np.dtype:
    """The type that the file declares, which Pillow's mode does not always tell."""
    tags = getattr(file, "tag_v2", {})
    signed = tags.get(Tag.SampleFormat, (1,))[0] == 2
    if file.mode == "F":
        return np.dtype(np.float32)
    if file.mode == "I" and file.format == "TIFF":
        return np.dtype(np.int32 if signed else np.uint32)
    if file.mode.startswith("I"):
        return np.dtype(np.uint16)
    if signed:
        return np.dtype(np.int8)
    decoding: Any = file.tile[0].args if file.format in ("PNG", "PPM") else None
    if (
        max(tags.get(Tag.BitsPerSample, (8,))) > 8
        or (file.format == "PNG" and ";16" in decoding)
        or (file.format == "PPM" and isinstance(decoding, tuple) and decoding[1] > 255)
    ):
        raise ValueError(
            "it has several channels of 16 bits, which would be cut to 8; "
            "save it as a uint16 array in an .npy file"
        )
    return np.dtype(np.uint8)


def _edge_median(pixels: np.ndarray) -> float:
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    return float(np.median(edge))


def _opaque(image: Image.Image) -> Image.Image:
    """Put transparent images on whichever of black and white shows their content best."""
    if not image.has_transparency_data:
        return image.convert("L" if image.mode in {"1", "L"} else "RGB")
    layer = image.convert("RGBA")
    opacity = np.asarray(layer.getchannel("A"), np.float32)
    dark = (np.asarray(layer.convert("L")) * opacity).sum() < 64 * opacity.sum()
    backdrop = Image.new("RGBA", layer.size, "white" if dark else "black")
    return Image.alpha_composite(backdrop, layer).convert("RGB")
