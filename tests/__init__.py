"""A package, so that the benchmarks find this one and not one that a peer has installed."""
