"""What a server with a journal adds: events, the record of its answers, and experiments."""
