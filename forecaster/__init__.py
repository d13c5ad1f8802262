"""Numerics on numpy arrays. Knows nothing of stations, files or clocks."""
