"""Splits text in any language into terms, and counts them.

A term is kept as its 64-bit FNV-1a hash, so a vocabulary is one sorted array that a model file
holds as it is.
"""

import html
import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import inner, kernel
from suchlike.core.compiled.simd import at
from suchlike.core.csr import CSR, running_total

Hashes = NDArray[np.uint64]

MAX_CHARACTERS = 20_000  # of one cell; the rest is not read
_CHUNK_CHARACTERS = 250_000  # counted at a time, which bounds the working memory
_STEM = 6  # words that begin with the same six letters count as one, in place of a stemmer
_MARKUP = re.compile(r"(?is)<(style|script)\b.*?(?:</\1>|$)|</?[a-z!][^<>]*>")
_GAP, _LETTER, _UNSPACED = 0, 1, 2
# Thai and Lao, Myanmar, Khmer, kana, and the two blocks of Han.
_UNSPACED_SCRIPTS = (
    *((0x0E00, 0x0F00), (0x1000, 0x10A0), (0x1780, 0x1800)),
    *((0x3040, 0x3100), (0x3400, 0xA000), (0xF900, 0xFB00)),
)
_ACCENTS = re.compile("[\u0300-\u036f]")


class Unit(IntEnum):
    """Scripts without spaces give single characters and pairs in place of words."""

    WHOLE = 0
    WORDS = 1
    GRAMS = 2  # words, and their runs of three and of four letters


def count_terms(cells: Sequence[Sequence[str]], unit: Unit, threads: int) -> tuple[CSR, Hashes]:
    """How often each cell's texts hold each term, and the terms that the columns stand for."""
    before = running_total(np.array([sum(map(len, texts)) + 1 for texts in cells], np.int64))
    chunks = pool.split(before, before[-1] // _CHUNK_CHARACTERS) or [(0, 0)]
    _classes()  # once, not in each thread
    parts = list(pool.each(lambda chunk: _count(cells[slice(*chunk)], unit), chunks, threads))
    if len(parts) == 1:
        return parts[0]
    terms = np.sort(np.concatenate([vocabulary for _, vocabulary in parts]))
    terms = np.delete(terms, np.flatnonzero(terms[1:] == terms[:-1]))
    columns = [
        terms.searchsorted(vocabulary).astype(np.int32)[rows.indices] for rows, vocabulary in parts
    ]
    sizes = np.concatenate([rows.sizes() for rows, _ in parts])
    counts = np.concatenate([rows.values_or_ones() for rows, _ in parts])
    return CSR.from_sizes(sizes, np.concatenate(columns), counts, len(terms)), terms


def _count(cells: Sequence[Sequence[str]], unit: Unit) -> tuple[CSR, Hashes]:
    texts = [_normalized(text, unit) for cell in cells for text in cell]
    points = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    starts = running_total(np.array([len(text) for text in texts], np.int64))
    hashes, ends = np.empty(3 * len(points) + len(texts), np.uint64), np.zeros_like(starts)
    _hash_terms(points, starts, _classes(), unit.value, hashes, ends)
    ends = ends[running_total(np.array([len(cell) for cell in cells], np.int64))]
    slots = np.zeros(1 << int(1.5 * ends[-1]).bit_length(), np.int32)  # never over 2/3 full
    numbers = np.empty(ends[-1], np.int64)
    terms = hashes[: _number_terms(hashes, slots, numbers)]
    order, column_of = terms.argsort(), np.empty(len(terms), np.int64)
    column_of[order] = np.arange(len(terms))
    keys = (np.arange(len(cells)) << 32).repeat(np.diff(ends)) | column_of[numbers]
    keys, counts = np.unique(keys, return_counts=True)
    sizes = np.diff(keys.searchsorted(np.arange(len(cells) + 1) << 32))
    rows = CSR.from_sizes(sizes, keys & 0xFFFFFFFF, counts.clip(max=255), len(terms))
    return rows, terms[order]


def without_markup(text: str) -> str:
    return html.unescape(_MARKUP.sub(" ", text) if "<" in text else text)


def _normalized(text: str, unit: Unit) -> str:
    text = text[:MAX_CHARACTERS]
    text = text if unit == Unit.WHOLE else without_markup(text)
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return text.casefold()


@cache
def _classes() -> NDArray[np.uint8]:
    classes = np.array([unicodedata.category(chr(c))[0] in "LMN" for c in range(2**16)], np.uint8)
    for start, stop in _UNSPACED_SCRIPTS:
        classes[start:stop] *= _UNSPACED
    return classes


@inner
def _hash(points: NDArray[Any], start: int, stop: int, salt: int) -> Any:
    state = np.uint64(0xCBF29CE484222325) + (np.uint64(salt) << np.uint64(40))
    for place in range(start, stop):
        state = (state ^ np.uint64(points[place])) * np.uint64(0x100000001B3)
    return state


@inner
def _class_of(point: int, classes: NDArray[Any]) -> int:
    if point < len(classes):
        return int(classes[point])
    return _UNSPACED if 0x20000 <= point < 0x40000 else _GAP  # rare Han; emoji are gaps


@kernel
def _hash_terms(
    points: NDArray[Any],
    starts: NDArray[Any],
    classes: NDArray[Any],
    unit: int,
    hashes: NDArray[Any],
    ends: NDArray[Any],
) -> None:
    found, count = at(hashes, 0), 0
    for text in range(len(starts) - 1):
        start, last = starts[text], starts[text + 1]
        if unit == Unit.WHOLE:
            found[count], count, start = _hash(points, start, last, 0), count + 1, last
        while start < last:
            kind, stop = _class_of(points[start], classes), start + 1
            while stop < last and _class_of(points[stop], classes) == kind:
                stop += 1
            if kind == _UNSPACED:
                for place in range(start, stop):
                    for end in range(place + 1, min(place + 2, stop) + 1):
                        found[count], count = _hash(points, place, end, 0), count + 1
            elif kind == _LETTER:
                is_cut = unit == Unit.WORDS and points[stop - 1] > ord("9")  # never a code
                end = min(stop, start + _STEM) if is_cut else stop
                found[count], count = _hash(points, start, end, 0), count + 1
                for length in range(3, 5 if unit == Unit.GRAMS else 0):
                    # The gap on either side is a character too, which the salt stands for.
                    for place in range(start - 1, stop + 2 - length):
                        salt = 1 + (place < start) + 2 * (place + length > stop)
                        gram = _hash(points, max(place, start), min(place + length, stop), salt)
                        found[count], count = gram, count + 1
            start = stop
        at(ends, 0)[text + 1] = count


@kernel
def _number_terms(hashes: Hashes, slots: NDArray[np.int32], numbers: NDArray[np.int64]) -> int:
    """Number the hashes by first use, and move the distinct ones to the front. Returns their count.

    `slots` is an empty hash table, whose size is a power of two.
    """
    terms, table, mask, count = at(hashes, 0), at(slots, 0), len(slots) - 1, 0
    for place in range(len(numbers)):
        term = terms[place]
        slot = np.int64(term ^ term >> np.uint64(32)) & mask
        while table[slot] and terms[table[slot] - 1] != term:
            slot = (slot + 1) & mask
        if not table[slot]:
            terms[count], table[slot], count = term, count + 1, count + 1
        at(numbers, 0)[place] = table[slot] - 1
    return count
