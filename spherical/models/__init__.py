"""Architectures, one to a file, and the wrapper that they share.

Each architecture's file has ``build(domain, *, options) -> nn.Sequential``.
"""
