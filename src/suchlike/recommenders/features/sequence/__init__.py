"""Feature sources that read events in order: pairs, repeats, trends and similar people."""
