"""Metrics, splits and significance, on arrays only."""
