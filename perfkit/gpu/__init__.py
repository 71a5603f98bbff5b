"""One runtime protocol, its HIP and CUDA back ends, and the kernels."""
