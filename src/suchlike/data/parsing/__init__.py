"""Reads cells as ids, numbers, times, tags and vectors, alike for logs, catalogues and rules."""
