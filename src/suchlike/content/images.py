"""Opens a catalogue's images, from one folder or if asked from the web, and describes them."""

import io
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image, ImageOps

from suchlike.core.errors import InputError
from suchlike.data import values
from suchlike.data.table import counted, listed

MAX_BYTES = 50_000_000
MAX_PIXELS = 80_000_000
MAX_PER_ITEM = 10
FETCH_SECONDS = 20
SIDE = 24  # of the thumbnail that colour and layout are taken from

_BETWEEN = r"(?i)(\.(?:jpe?g|png|webp|gif|bmp|tiff?|avif))\s*[,;\s]\s*|[,;\s]\s*(https?://)"
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_URL = re.compile(r"(?i)https?://")
_NOT_FETCHED = "not fetched without --fetch-images"


class UnusableImageError(Exception):
    """The message is the reason, in words that follow "3 images"."""


@dataclass(frozen=True)
class ImageSource:
    folder: Path | None = None  # resolved
    fetch: bool = False

    @classmethod
    def of(cls, folder: str | Path | None, fetch: bool) -> "ImageSource":
        if folder is not None and not Path(folder).is_dir():
            raise InputError(f"The image folder {folder} is not a folder.")
        return cls(None if folder is None else Path(folder).resolve(), fetch)

    def open(self, name: str, side: int) -> NDArray[np.uint8]:
        """The image as side × side RGB, upright and on white."""
        data = self._download(name) if _URL.match(name) else self.read(name)
        if len(data) > MAX_BYTES:
            raise UnusableImageError(f"over {MAX_BYTES // 10**6} MB")
        too_large = UnusableImageError(f"over {MAX_PIXELS // 10**6} megapixels")
        try:
            image: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
            if image.width * image.height <= MAX_PIXELS:
                return _thumbnail(image, side)
        except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
            raise too_large from error
        except Exception as error:  # Pillow's decoders raise errors of many types
            raise UnusableImageError("broken") from error
        raise too_large

    def read(self, name: str) -> bytes:
        if self.folder is None:
            raise UnusableImageError("not read without --image-folder")
        try:
            path = (self.folder / name.replace("\\", "/")).resolve()
            if not path.is_relative_to(self.folder):
                raise UnusableImageError("outside the image folder (--image-folder)")
            if not path.is_file():
                raise UnusableImageError("missing")
            with path.open("rb") as file:
                return file.read(min(path.stat().st_size, MAX_BYTES) + 1)
        except (OSError, ValueError, RuntimeError) as error:
            raise UnusableImageError("unreadable") from error

    def _download(self, url: str) -> bytes:
        if not self.fetch:
            raise UnusableImageError(_NOT_FETCHED)
        import urllib.request  # here, since it is slow to load and seldom needed

        data, deadline = bytearray(), time.monotonic() + FETCH_SECONDS
        try:
            with urllib.request.urlopen(url.replace(" ", "%20"), timeout=FETCH_SECONDS) as reply:
                while len(data) <= MAX_BYTES and (part := reply.read1(1 << 16)):
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    data += part
        except Exception as error:  # sockets, HTTP and URL parsing share no base class
            if isinstance(error, urllib.request.HTTPError):
                error.close()
            raise UnusableImageError("that could not be fetched") from error
        return bytes(data)


def fault_note(column: str, fault: str, names: list[str]) -> str:
    if fault == _NOT_FETCHED:  # No link is at fault, and the same words are said only once.
        return f"Linked images are {fault}."
    return f"Column {column!r}: {counted(len(names), 'image')} {fault}: {listed(names, 3)}."


def _thumbnail(image: Image.Image, side: int) -> NDArray[np.uint8]:
    image.draft("RGB", (side, side))  # a JPEG decodes at down to an eighth of its size
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB").resize((side, side), Image.Resampling.BILINEAR)
    return np.asarray(ImageOps.exif_transpose(image))


def colour_and_layout(thumbnails: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
    """128 numbers for each: 64 of which colours it has, 48 of where, and 16 of its edges."""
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


def names_in(cells: pl.Series) -> list[list[str]]:
    """The files or links that each cell names."""
    joined = pl.Series(["|".join(names) for names in values.as_lists(cells)], dtype=pl.String)
    lists = values.as_lists(joined.str.replace_all(_BETWEEN, "${1}|${2}"), "|")
    return [names[:MAX_PER_ITEM] for names in lists]
