"""Why an item is on a list, in words and numbers. See docs/rules.md."""

from suchlike.model.reasons.explainer import Explainer

__all__ = ["Explainer"]
