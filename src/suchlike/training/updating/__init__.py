"""Brings a model up to date with new events, catalogue rows and labels."""
