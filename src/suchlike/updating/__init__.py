"""Brings a model up to date with new events, catalogue rows and labels."""

from suchlike.updating.updates import update

__all__ = ["update"]
