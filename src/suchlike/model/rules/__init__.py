"""A shop's rules for its lists: how they are written, and what they do to one list."""

from suchlike.model.rules.compiled import CompiledRules
from suchlike.model.rules.rules import Rules

__all__ = ["CompiledRules", "Rules"]
