"""Adapters for the trainers of other libraries."""
