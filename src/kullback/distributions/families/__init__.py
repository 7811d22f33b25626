"""Families of distributions of one number, with their closed forms."""
