"""The layouts in which shops' platforms export, and how each becomes a plain table."""
