"""Reads a TOML file of settings for `fit`, with rules in its `[rules]` table."""

from pathlib import Path
from typing import Any

from suchlike.errors import InputError
from suchlike.rules.rules import Rules

_LARGEST = 16 << 20
_PATHS = ("catalog", "labels", "image_folder")


def read_config(path: Path) -> tuple[dict[str, Any], Rules]:
    """The settings, by their names in Python, and the rules. Paths start at its folder."""
    import tomllib

    if not path.is_file():
        raise InputError(f"There is no settings file {path}.")
    if path.stat().st_size > _LARGEST:
        raise InputError(
            f"{path} is over 16 MB. Put long lists of ids in an allow_file or exclude_file."
        )
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8, which TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    rules = table.pop("rules", {})
    if not isinstance(rules, dict):
        raise InputError(f"In {path}, rules must be a table: begin it with [rules].")
    settings = {name.replace("-", "_"): value for name, value in table.items()}
    for name in settings.keys() & vars(Rules()):
        raise InputError(f"In {path}, {name} is a rule. Put it below a line [rules].")
    settings |= {
        name: str(path.parent / str(settings[name])) for name in _PATHS if name in settings
    }
    return settings, Rules.of(rules, path.parent)
