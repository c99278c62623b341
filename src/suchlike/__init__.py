"""Similar items, similar users and recommendations from your own event log."""
