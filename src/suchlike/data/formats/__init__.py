"""File formats and frames, each read as a `Table`."""
