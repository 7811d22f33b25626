"""Loops, threads and memory. `rowwise` says what to compute; `cpu` and `portable` run it."""
