"""A built librocrand as a subject: the file, the runtime that it is loaded on, and its kernels."""
