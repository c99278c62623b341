"""The declarations of the measures, a family to a file."""
