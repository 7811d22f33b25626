"""Exact, fast entropy and divergences."""
