"""A built librocrand as a subject: its file, its device code and the HIP runtime that it needs."""
