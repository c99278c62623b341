"""Measures that are no formula of sums. They read only whether an entry is there."""
