"""`suchlike info`."""

import json

import suchlike
from suchlike.cli.options import ModelFile, TableOrJson
from suchlike.cli.terminal import columns, printable, show


def info(path: ModelFile, format: TableOrJson = "table") -> None:
    """Check a model for damage, and show its counts and settings."""
    model = suchlike.load(path)
    model.verify()
    facts = model.info() | {"bytes": path.stat().st_size}
    if format == "json":
        show(json.dumps(facts, indent=2))
        return
    show(
        columns([(name.replace("_", " "), printable(_cell(fact))) for name, fact in facts.items()])
    )


def _cell(fact: object) -> str:
    if isinstance(fact, bool):
        return "yes" if fact else "no"
    if isinstance(fact, dict):
        return json.dumps(fact, ensure_ascii=False) if fact else "none"
    return f"{fact:,}" if isinstance(fact, int) else str(fact)
