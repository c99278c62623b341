"""Measures on the graph of users and items. They ignore the values of its edges."""
