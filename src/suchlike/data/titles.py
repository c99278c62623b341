"""How alike two items are by their titles alone. It needs nothing but Python."""

import re
from collections import Counter
from functools import cached_property, lru_cache
from typing import Protocol

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # kana and Han, where each character counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_FILLERS = frozenset({"a", "an", "and", "for", "in", "of", "s", "the", "to", "with"})
_SAMPLE = 200  # titles, in which to find the words that nearly all have
_NEARLY_ALL = 0.8


class _Texts(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, at: int, /) -> str | None: ...


def words_in(text: str | None) -> list[str]:
    return _WORD.findall((text or "").casefold())


class Titles:
    """Compares the items' sets of words, without words that nearly every title has."""

    def __init__(self, texts: _Texts) -> None:
        self._texts = texts
        self.words = lru_cache(1 << 16)(self._words)

    def likeness(self, item: int, other: int) -> float:
        """The share of the shorter title's words that the longer has too.

        One word in common makes "Red Hat" like "Blue Hat", but not "Camera" like "Big Camera Bag".
        """
        first, second = self.words(item), self.words(other)
        shared, sizes = len(first & second), (len(first), len(second))
        return shared and shared / (min(sizes) if shared > 1 else max(sizes))

    def look_alike(self, item: int, other: int) -> bool:
        return self.likeness(item, other) >= 0.5

    def _words(self, item: int) -> frozenset[str]:
        return frozenset(words_in(self._texts[item])) - self._ignored

    @cached_property
    def _ignored(self) -> frozenset[str]:
        texts = self._texts
        sample = [words_in(texts[at]) for at in range(0, len(texts), len(texts) // _SAMPLE + 1)]
        counts = Counter(word for words in sample for word in set(words))
        most = max(_NEARLY_ALL * sum(map(bool, sample)), 2)
        return _FILLERS | {word for word, count in counts.items() if count > most}
