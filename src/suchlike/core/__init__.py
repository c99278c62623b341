"""What every other part is built from: errors, the sparse matrix, limits, loops and storage."""
