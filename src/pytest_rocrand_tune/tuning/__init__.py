"""The search, the choice, and the runs that join them to builds and the worker."""
