"""Bregman generators, each stated once against a namespace `xp`."""
