"""Feature sources for a user's history, or for an anonymous list of items."""
