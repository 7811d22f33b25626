"""The top-level functions, which choose by the type of their input."""
