"""What the page needs beside shelves: search, cards, filters, a health check and the report."""
