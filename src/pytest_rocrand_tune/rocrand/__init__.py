"""Facts about rocRAND: its tree layout, generators, API contracts and known issues."""
