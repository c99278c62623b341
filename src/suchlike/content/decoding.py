"""Decodes images, and computes their colour and layout features."""

import io
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from suchlike.content.images import MAX_BYTES, UnusableImageError

MAX_PIXELS = 80_000_000
SIDE = 24  # of the thumbnail that colour and layout are taken from

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")


def decode(data: bytes, side: int, prepare: Callable[[Image.Image], Image.Image]) -> Image.Image:
    """An image file's pixels, in 8 bits, passed through `prepare` and then turned upright.

    A JPEG decodes at down to an eighth of its size, as long as both sides keep `side` pixels.
    """
    if len(data) > MAX_BYTES:
        raise UnusableImageError(f"over {MAX_BYTES // 10**6} MB")
    too_large = UnusableImageError(f"over {MAX_PIXELS // 10**6} megapixels")
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height <= MAX_PIXELS:
            image.draft("RGB", (side, side))
            prepared = prepare(_in_8_bits(image))
            prepared.info = image.info  # with the orientation, which a new canvas lacks
            return ImageOps.exif_transpose(prepared)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise too_large from error
    except Exception as error:  # Pillow's decoders raise errors of many types
        raise UnusableImageError("broken") from error
    raise too_large


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Scale deep greys down, where Pillow's `convert` would clip them to white."""
    if image.mode[0] not in "IF":
        return image
    levels, white = np.nan_to_num(np.asarray(image)), 2**16 - 1
    if image.mode in ("I", "F"):  # which fix no range
        white = next((top for top in (1, 255, white) if levels.max() <= top), levels.max())
    grey = Image.fromarray((levels * np.float32(255 / white)).round().clip(0).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(levels != image.info["transparency"]))
    return grey


def on_white(image: Image.Image) -> Image.Image:
    """The image in RGB, with white where it was transparent."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def square(data: bytes, side: int = SIDE) -> NDArray[np.uint8]:
    """An image file stretched to side × side RGB pixels."""
    bilinear = Image.Resampling.BILINEAR
    return np.asarray(
        decode(data, side, lambda full: on_white(full).resize((side, side), bilinear))
    )


def colour_and_layout(thumbnails: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
    """128 features each: a colour histogram (64), a 4 × 4 colour grid (48) and edges (16)."""
    pixels, count = np.stack(thumbnails), len(thumbnails)
    bins = (pixels >> 6) @ np.array([16, 4, 1]) + 64 * np.arange(count)[:, None, None]
    colours = np.bincount(bins.ravel(), minlength=64 * count).reshape(count, 64) / SIDE**2
    shades = pixels.astype(np.float32) / 255
    layout = shades.reshape(count, 4, SIDE // 4, 4, SIDE // 4, 3).mean(axis=(2, 4)) - 0.5
    down, across = np.gradient(shades.mean(axis=3), axis=(1, 2))
    slopes = np.abs(np.stack([down, across, 0.7 * (down + across), 0.7 * (down - across)], axis=3))
    edges = slopes.reshape(count, 2, SIDE // 2, 2, SIDE // 2, 4).mean(axis=(2, 4))
    parts = [np.sqrt(colours), layout.reshape(count, -1) / 3, np.sqrt(edges.reshape(count, -1))]
    return np.hstack(parts).astype(np.float32)
