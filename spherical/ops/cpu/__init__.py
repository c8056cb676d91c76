"""The operations as fused CPU loops, and what compiles, stores and launches them.

A loop keeps its intermediates in cache, where a chain of torch operators would pass each through
memory. Nothing here checks a shape: `spherical.ops.dispatch` has done so.
"""
