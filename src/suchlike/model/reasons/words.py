"""The uncommon words and phrases that two texts share."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from math import log
from typing import Any

import polars as pl

from suchlike.content.tokens import without_markup
from suchlike.data.parsing import values
from suchlike.model.reasons.statement import MAX_NAMED, Statement

_MAX_CHARACTERS = 1500  # of a cell
_SAMPLE_CHARACTERS = 1_000_000  # from which the words' frequencies are estimated
_MAX_PHRASE = 40  # characters
_USUAL = 0.3  # a word in more of the texts than this is not quoted
_FEW_TEXTS = 30  # too few to tell which words are usual
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han
_LETTER = rf"[^\W_{_UNSPACED}]"
# A word; in a script without spaces, each pair of characters.
_TOKEN = re.compile(rf"({_LETTER}+(?:['\u2019.]{_LETTER}+)*)|(?=([{_UNSPACED}]{{2}}))")
_STOP_WORD = re.compile(
    "about|after|all|also|and|any|are|been|before|but|can|could|das|del|der|did|die|does|for|from|"
    "had|has|have|her|here|him|his|how|into|its|it's|just|les|may|more|most|much|not|now|off|once|"
    "only|other|our|out|over|own|she|should|some|such|than|that|the|their|them|then|there|these|"
    "they|this|those|through|too|under|until|very|was|were|what|when|where|which|while|who|why|"
    r"will|with|would|you|your|[\d.]+|\D\D?",
)

Spans = dict[str, tuple[int, int]]  # of each word's first use, in the order of the text


class SharedWords:
    def __init__(self, cells: pl.Series, *, is_title: bool) -> None:
        self._name, self._is_title = cells.name, is_title
        self._texts = values.as_text(cells).str.head(_MAX_CHARACTERS)
        filled = self._texts.drop_nulls()
        sample = filled.gather_every(int(filled.str.len_chars().sum()) // _SAMPLE_CHARACTERS + 1)
        self._size = len(sample)
        self._holders = Counter(word for text in sample for word in _words(text)[1])
        self._of_item = lru_cache(4096)(lambda item: _words(self._texts[item]))

    def compare(self, row: int | Mapping[str, Any], other: int) -> Statement | None:
        if isinstance(row, int):
            our_text, ours = self._of_item(row)
        else:
            our_text, ours = _words(values.as_text(values.column_of("", [row.get(self._name)]))[0])
        text, theirs = self._of_item(other)
        phrases: list[tuple[float, int, int]] = []  # weight, start, end
        for word in sorted(theirs.keys() & ours, key=theirs.__getitem__):
            share = max(self._holders[word], 1) / (self._size + 1)
            if share > _USUAL and self._size >= _FEW_TEXTS:
                continue
            (start, end), weight = theirs[word], -log(share)
            longer = text[phrases[-1][1] : end].casefold() if phrases else ""
            if 0 < len(longer) <= _MAX_PHRASE and longer in our_text.casefold():
                earlier, start, _ = phrases.pop()
                weight += earlier
            phrases.append((weight, start, end))
        best = sorted(phrases, reverse=True)[:MAX_NAMED]
        if not best:
            return None
        quoted = ", ".join(f"“{text[start:end]}”" for _, start, end in best)
        weight = best[0][0] + sum(each[0] for each in best[1:]) / 4
        if self._is_title:
            return Statement(0.7 * min(weight, 14), f"both titles have {quoted}")
        # Any two paragraphs share a few words by chance, so this is a last resort.
        return Statement(0.04 * min(weight, 14), f"{quoted} in the {self._name} of both")


def _words(cell: str | None) -> tuple[str, Spans]:
    text, spans = " ".join(without_markup((cell or "")[:_MAX_CHARACTERS]).split()), Spans()
    for match in _TOKEN.finditer(text):
        group = match.lastindex or 0
        word = match[group].casefold()
        if group == 2 or not _STOP_WORD.fullmatch(word):
            spans.setdefault(word, match.span(group))
    return text, spans
