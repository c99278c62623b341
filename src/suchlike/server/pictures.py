"""Thumbnails of the catalogue's images. They are re-encoded, so only pixels leave the folder."""

import io

import polars as pl
from PIL import Image, ImageOps

from suchlike.content import images

_SIDE = 480


def names(column: pl.Series, row: int) -> list[str]:
    """The files that a cell names. Links are left out, as the server fetches nothing."""
    return [name for name in images.names_in(column.slice(row, 1))[0] if "://" not in name]


def thumbnail(folder: str | None, name: str) -> bytes | None:
    """As WebP, or None if the file is outside the folder, missing, huge or no image."""
    try:
        data = images.ImageSource.of(folder, fetch=False).read(name)
        image = Image.open(io.BytesIO(data), formats=images.FORMATS)
        if len(data) > images.MAX_BYTES or image.width * image.height > images.MAX_PIXELS:
            return None
        image.thumbnail((_SIDE, _SIDE))
        file = io.BytesIO()
        ImageOps.exif_transpose(image).convert("RGBA").save(file, "WEBP", quality=85, method=0)
    except Exception:  # Pillow's decoders raise errors of many types
        return None
    return file.getvalue()
