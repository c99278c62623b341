"""From a source to tables, from columns to roles, and from rows to events."""
