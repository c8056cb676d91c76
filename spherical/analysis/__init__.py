"""Measurements of models: accuracy, equivariance, aliasing, spectra and latency."""
