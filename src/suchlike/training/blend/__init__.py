"""Learns the blend for shelves: from labels, from held-out events, or by default weights."""
