"""What compiled loops are built from: the decorators, SIMD vectors and the thread pool."""
