"""Torch modules on fields ``(points, batch, channels)`` or on their harmonic coefficients."""
