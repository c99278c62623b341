"""What a journal tells: its events, what was clicked, and how experiments stand."""
