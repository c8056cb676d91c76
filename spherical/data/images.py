"""Image files, however they were saved, as uint8 arrays."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from spherical.errors import SphericalError
from spherical.limits import MAX_IMAGE_PIXELS

# Side of MNIST's images, and of the box that its digits were scaled to fit.
MNIST_SIDE, MNIST_BOX = 28, 20
# Ink must differ from the paper by this much, out of 255.
MIN_CONTRAST = 16
# A small digit on a large page must keep its detail until it is found.
SEARCH_SIDE = 2048


def read_image(path: Path, longest_side: int) -> Image.Image:
    """An upright, opaque image in mode L or RGB, averaged down if it is larger than needed."""
    try:
        # The size check below replaces Pillow's warning about it.
        with warnings.catch_warnings(action="ignore"), Image.open(path) as file:
            if file.width * file.height > MAX_IMAGE_PIXELS:
                raise ValueError(f"it has more than {MAX_IMAGE_PIXELS:,} pixels")
            file.draft(None, (2 * longest_side, 2 * longest_side))
            image = _opaque(_eight_bit(ImageOps.exif_transpose(file)))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SphericalError(f"{path} is unreadable as an image: {error}") from None
    image.thumbnail((longest_side, longest_side), Image.Resampling.BILINEAR)
    return image


def fit_image(image: Image.Image, shape: tuple[int, int], stretch: bool) -> np.ndarray:
    """Scale to ``(height, width)``; unless ``stretch``, keep the proportions and pad with zero."""
    size, smooth = shape[::-1], Image.Resampling.BILINEAR
    return np.asarray(image.resize(size, smooth) if stretch else ImageOps.pad(image, size, smooth))


def read_as_mnist(path: Path) -> np.ndarray:
    """Light ink on black, scaled into a 20-pixel box, its centre of mass in the middle of 28."""
    grey = np.asarray(read_image(path, SEARCH_SIDE).convert("L"), np.float32)
    paper = np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
    darker, lighter = paper - grey.min(), grey.max() - paper
    if max(darker, lighter) < MIN_CONTRAST:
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
    return (255 * scaled.clip(0, 1)).round().astype(np.uint8)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep images rather than scaling them."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image, np.float32)
    full_scale = next((top for top in (1, 255) if values.max() <= top), 65535)
    return Image.fromarray((values * (255 / full_scale)).clip(0, 255).round().astype(np.uint8))


def _opaque(image: Image.Image) -> Image.Image:
    """Put transparent images on whichever of black and white shows their content best."""
    if not image.has_transparency_data:
        return image.convert("L" if image.mode in {"1", "L"} else "RGB")
    layer = image.convert("RGBA")
    opacity = np.asarray(layer.getchannel("A"), np.float32)
    dark = (np.asarray(layer.convert("L")) * opacity).sum() < 64 * opacity.sum()
    backdrop = Image.new("RGBA", layer.size, "white" if dark else "black")
    return Image.alpha_composite(backdrop, layer).convert("RGB")
