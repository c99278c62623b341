"""Declares each kind of column, the encoder that reads it, and the arrays that the encoder stores.

The compiled loops check no bounds, so stored arrays are validated first. Encoders are named
by their paths, so that a model loads only those that it uses.
"""

from collections.abc import Callable, Mapping
from enum import StrEnum
from pkgutil import resolve_name
from typing import Any, NamedTuple

from suchlike.core.storage import Array
from suchlike.core.storage.validation import INTEGERS, expect, expect_csr, require

Arrays = Mapping[str, Array]
Metadata = Mapping[str, Any]

LANES = 8  # stored vectors are padded to a multiple of this, for SIMD


class Kind(StrEnum):
    SHORT_TEXT = "short-text"
    LONG_TEXT = "long-text"
    TAGS = "tags"
    CATEGORY = "category"
    PATH = "path"
    ORDINAL = "ordinal"
    NUMBER = "number"
    DATE = "date"
    HISTOGRAM = "histogram"
    VECTOR = "vector"
    IMAGE = "image"
    IGNORE = "ignore"


class EncoderSpec(NamedTuple):
    path: str  # "module:Class", within this package
    validate: Callable[[Metadata, Arrays, int], None]  # given the number of items
    kinds: tuple[Kind, ...] = ()

    def load(self) -> Any:
        """The encoder's class."""
        return resolve_name(f"{__package__}.{self.path}")


def _term_counts(metadata: Metadata, arrays: Arrays, size: int) -> None:
    terms = expect(arrays["terms"], "u8")
    expect(arrays["holders"], "i4", terms, (0, size + 1))
    entries = expect_csr(arrays["indptr"], arrays["indices"], size, terms, INTEGERS)
    expect(arrays["counts"], "u1", entries)


def _numbers(metadata: Metadata, arrays: Arrays, size: int) -> None:
    expect(arrays["places"], "f4", size)


def _codes(metadata: Metadata, arrays: Arrays, size: int) -> None:
    expect(arrays["codes"], "i4", size, (0, len(metadata["values"])))


def _vectors(metadata: Metadata, arrays: Arrays, size: int) -> None:
    width = expect(arrays["centre"], "f4")
    expect(arrays["vectors"], "f2", size * (width + -width % LANES))


# By tag. Model files hold the tags, so they never change.
ENCODERS = {
    "Terms": EncoderSpec(
        "tfidf:TfidfEncoder",
        _term_counts,
        (Kind.SHORT_TEXT, Kind.LONG_TEXT, Kind.TAGS, Kind.CATEGORY),
    ),
    "Numbers": EncoderSpec("numeric:NumberEncoder", _numbers, (Kind.NUMBER, Kind.DATE)),
    "Levels": EncoderSpec("numeric:OrdinalEncoder", _codes, (Kind.ORDINAL,)),
    "Paths": EncoderSpec("numeric:PathEncoder", _codes, (Kind.PATH,)),
    "Vectors": EncoderSpec("vectors:VectorEncoder", _vectors, (Kind.HISTOGRAM, Kind.VECTOR)),
    "Meanings": EncoderSpec("embeddings:TextEmbeddings", _vectors),
    "Pictures": EncoderSpec("embeddings:ImageEmbeddings", _vectors, (Kind.IMAGE,)),
}
TAG_OF_KIND = {kind: tag for tag, spec in ENCODERS.items() for kind in spec.kinds}
TEXT_MODEL_TAG = "Meanings"


def encoder_state(metadata: Metadata, arrays: Arrays, number: int) -> tuple[str, Any, Arrays]:
    """The tag, metadata and arrays of one encoder, out of what `CatalogSignals.pack` returned."""
    signal = metadata["signals"][number]
    own = {part: arrays[f"{number}.{part}"] for part in signal["parts"]}
    return signal["space"], signal["facts"], own


def validate(metadata: Metadata, arrays: Arrays, size: int) -> None:
    """Check packed signals for `size` items. Raises ValueError, LookupError or TypeError."""
    for number, signal in enumerate(metadata["signals"]):
        require(signal["size"] == size)
        tag, own_metadata, own_arrays = encoder_state(metadata, arrays, number)
        ENCODERS[tag].validate(own_metadata, own_arrays, size)
