"""The learned second stage for recommendations. See docs/thorough.md."""

from suchlike.personal.log import Log
from suchlike.personal.stage import Stage, unpack

__all__ = ["Log", "Stage", "unpack"]
