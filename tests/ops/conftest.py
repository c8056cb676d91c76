import pytest
import torch

from spherical.ops import dispatch, folded, gelu, linear, standardise
from spherical.ops.cpu import launch


@pytest.fixture(autouse=True)
def loops_at_every_size_on_three_threads(monkeypatch):
    monkeypatch.setattr(dispatch, "_loops_on", True)
    monkeypatch.setattr(launch, "WORK_PER_THREAD", 1)
    for operation in folded, gelu, linear, standardise:
        monkeypatch.setattr(operation, "LOOP_FROM", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
