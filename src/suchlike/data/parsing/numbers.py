"""Reads numbers as people write them, in logs, catalogues and conditions alike."""

from typing import NamedTuple, Self

import polars as pl

_SPELLINGS = {
    ".": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$",
}
# A currency sign, or the few characters that a wrong encoding made of one, such as Â£ or ?.
_SIGN = r"[^[:ascii:]\d\s]{1,4}|\?{1,3}|\$"
_CURRENCY = r"(?:US|CA|AU|NZ|HK|[ACRS])\$|EUR|USD|GBP|CHF|SEK|NOK|DKK|PLN|JPY|CNY|INR|(?:kr|Rs)\.?"
_AMOUNT = (
    rf"^(-)?({_CURRENCY}|{_SIGN})? ?([-+]?[.,]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)?)(?:[.,]-+)?"
    rf" ?([%+]|\pL{{1,7}}\.?|{_SIGN})?$"
)
_PLAIN = {chr(0xFF01 + at): chr(0x21 + at) for at in range(94)}  # full-width forms
_PLAIN |= dict.fromkeys("\xa0\u2007\u2009\u202f\u3000", " ") | {"\u2212": "-", "\u2019": "'"}


class Amounts(NamedTuple):
    """The parts of cells such as $1,299.00, 12,50 €, (2) and 1.5 kg. Any other cell is null."""

    digits: pl.Series
    signs: pl.Series  # before the digits
    units: pl.Series  # after them, in lower case

    @classmethod
    def of(cls, text: pl.Series) -> Self:
        if text.str.contains(r"^-?[0-9][0-9.,]*$").all():  # the usual case, and much quicker
            return cls(text, text.clear(len(text)), text.clear(len(text)))
        text = text.str.replace_many(_PLAIN).str.strip_chars()
        text = text.str.replace(r"^\((.+)\)$|^(.*[0-9])-$", "-$1$2")  # as accountants write -2
        minus, signs, digits, units = text.str.extract_groups(_AMOUNT).struct.unnest()
        digits = digits.str.replace_all(r"[ '](\d{3})", "$1").str.strip_chars()
        return cls(minus.fill_null("") + digits, signs, units.str.to_lowercase())

    def votes(self) -> dict[str, int]:
        """For each decimal mark, the number of cells that can be read with it."""
        return {mark: int(self._fit(mark).sum()) for mark in _SPELLINGS}

    def numbers(self, decimal: str) -> pl.Series:
        """Null where the digits do not fit this decimal mark. Units are not applied."""
        plain = self.digits.str.replace_all(other_mark(decimal), "", literal=True)
        numbers = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        return numbers.set(~self._fit(decimal), None)

    def usual_unit(self) -> str | None:
        """The unit that most of the amounts have, if any."""
        units = self.units.filter(self.digits.is_not_null()).mode().sort()  # in a tie, none
        return None if units.is_empty() else units[0]

    def _fit(self, decimal: str) -> pl.Series:
        return self.digits.str.contains(_SPELLINGS[decimal]).fill_null(False)


def other_mark(decimal: str) -> str:
    return "," if decimal == "." else "."
