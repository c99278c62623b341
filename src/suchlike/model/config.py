"""Reads a TOML file of settings for `fit`, with rules in its `[rules]` table."""

import os
import re
from pathlib import Path
from typing import Any

from suchlike.core.errors import InputError
from suchlike.core.options import declared
from suchlike.core.urls import as_url
from suchlike.model.options import FitKeywords
from suchlike.model.rules.rules import Rules, StoredRuleKeywords

_LARGEST = 16 << 20
_DEEPEST = 32
_DEEP_KEY = r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){%d}"""
_BACKSLASH = "Write a Windows path in 'single quotes', or with / in place of \\."
_SOURCES = ("catalog", "labels")
_PATHS = {*_SOURCES, *(name for name, option in declared(FitKeywords).items() if option.is_path)}


def read_config(path: Path) -> tuple[dict[str, Any], Rules]:
    """The settings, by their names in Python, and the rules. Paths start at its folder."""
    settings = _read_toml(path)
    rules = settings.pop("rules", {})
    if not isinstance(rules, dict):
        raise InputError(f"In {path}, rules must be a table: begin it with [rules].")
    for name in settings.keys() & declared(StoredRuleKeywords):
        raise InputError(f"In {path}, {name} is a rule. Put it below a line [rules].")
    if "config" in settings:
        raise InputError(f"{path} names another settings file. Put all the settings in one.")
    settings |= {name: _beside(path, name, settings[name]) for name in settings.keys() & _PATHS}
    return settings, Rules.of(rules, path.parent)


def _read_toml(path: Path) -> dict[str, Any]:
    import tomllib

    if not os.path.isfile(path):  # noqa: PTH113, which raises for a name that is too long
        raise InputError(f"There is no settings file {path}.")
    if path.stat().st_size > _LARGEST:
        raise InputError(
            f"{path} is over 16 MB. Put long lists of ids in an allow_file or exclude_file."
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8, which TOML must be. Save it as UTF-8.") from None
    try:
        if not re.search(_DEEP_KEY % _DEEPEST, text):  # tomllib takes quadratic time over those
            return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_advice(text, error)}") from None
    except RecursionError:
        pass
    raise InputError(f"{path} nests deeper than {_DEEPEST}, the limit.")


def _advice(text: str, error: ValueError) -> str:
    if not (place := re.search(r"at line (\d+)", str(error))):
        return ""
    line = text.split("\n")[int(place[1]) - 1].strip()[:80]
    usual = 'Write name = value, with "straight quotes" around text and ids, and true or false.'
    return f" The line is: {line}\n" + (_BACKSLASH if "\\" in line else usual)


def _beside(path: Path, name: str, given: object) -> str | list[str]:
    if isinstance(given, list) and name in _SOURCES:
        return [str(_beside(path, name, str(each))) for each in given]
    if name in _SOURCES and as_url(given):
        return str(given)
    if re.search(r"[\0-\x1f]", str(given)):  # as in "data\new.csv"
        raise InputError(f"In {path}, {name} is {given!r}, which is no path. {_BACKSLASH}")
    return str(path.parent / str(given))
