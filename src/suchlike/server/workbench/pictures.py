"""Thumbnails of the catalogue's images. They are re-encoded, so only pixels leave the folder."""

import io

import polars as pl
from PIL import Image

from suchlike.content import decoding, images
from suchlike.core.errors import InputError

_SIDE = 480


def names(column: pl.Series, row: int) -> list[str]:
    """The files that a cell names. Links are left out, as the server fetches nothing."""
    return [name for name in images.names_in(column.slice(row, 1))[0] if "://" not in name]


def thumbnail(folder: str | None, name: str) -> bytes | None:
    """As WebP, or None if the file is outside the folder, missing, huge or no image."""
    try:
        data = images.ImageSource.of(folder, fetch=False).read(name)
        image = decoding.decode(data, _SIDE, _shrunk)
    except (images.UnusableImageError, InputError):
        return None
    image.save(file := io.BytesIO(), "WEBP", quality=85, method=0)
    return file.getvalue()


def _shrunk(image: Image.Image) -> Image.Image:
    image.thumbnail((_SIDE, _SIDE))
    return image.convert("RGBA")
