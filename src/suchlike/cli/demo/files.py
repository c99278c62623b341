"""A made-up app store to try everything on, as ordinary files."""

import csv
import io
from pathlib import Path
from typing import Any

from suchlike import progress
from suchlike.cli.demo.store import generate
from suchlike.core.storage import replacing

_NOTICE = """\
This app store is synthetic: `suchlike demo` made up every app, developer, user and list in it.

events.csv   who bought or renewed which app, the stars that they gave it, when, and in which order
catalog.csv  one row for each app
labels.csv   editors' lists of similar apps, best first
"""


def write_store(folder: Path) -> None:
    """Write those of the store's files that are missing. One that was changed is left as it is."""
    files = {f"{name}.csv": _csv(rows) for name, rows in generate().items()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (files | {"README.txt": _NOTICE}).items():
        path, content = folder / name, text.encode()
        if not path.exists():
            with replacing(path, private=False) as file:
                file.write(content)
        elif path.read_bytes() != content:
            progress.note(f"Keeping your {path}. Delete it to get the demo's own back.")


def _csv(rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
