"""The fast operations. Each has a form in torch's own operators, and a fused loop for the CPU.

`dispatch` picks between the two. This file imports no operation, so that a model depends only on
those that it uses.
"""
