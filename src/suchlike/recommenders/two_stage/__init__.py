"""Two-stage recommenders: sources propose candidates, and a learned scorer ranks them."""
