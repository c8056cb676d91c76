"""Grids, harmonics, rotations and the transforms between them."""
