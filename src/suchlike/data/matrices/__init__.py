"""Which events count and how much, and the matrices, orders and sequences that they give."""
