"""A shop's rules for its lists: how they are written, and what they do to one list."""

from suchlike.rules.plan import Plan
from suchlike.rules.rules import Rules

__all__ = ["Plan", "Rules"]
