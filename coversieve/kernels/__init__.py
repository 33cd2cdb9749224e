"""What compiled kernels are built from: the compiler settings, SIMD vectors and the thread pool."""
