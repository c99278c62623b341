"""Bought together: the items that complete an order."""
