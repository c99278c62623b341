"""Recommenders: each takes a batch of queries and ranks items."""
