"""A loop's result does not depend on which threads took its shares."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from spherical.ops.cpu import memory, threads
from spherical.ops.cpu.linear import map_degrees_weight_gradient


def test_the_caller_alone_gets_the_bits_that_the_team_gets(monkeypatch):
    values, gradient, found = torch.randn(9, 999, 5), torch.randn(9, 999, 7), []
    for alone_until in [0.0] * 5 + [math.inf]:
        monkeypatch.setattr(threads._patience, "alone_until", alone_until)
        found.append(map_degrees_weight_gradient(values, gradient, 3))
    assert all(torch.equal(each, found[0]) for each in found)
    by_harmonic = (values.double().mT @ gradient.double()).split([1, 3, 5])
    expected = torch.stack([part.sum(dim=0) for part in by_harmonic])
    torch.testing.assert_close(found[0].double(), expected, atol=1e-3, rtol=0)


def test_threads_that_cause_delays_are_left_out_for_a_while():
    patience = threads.Patience()
    for saved in 1.0, -0.004, 0.004, -0.004:
        patience.note(saved, now=10)
    assert patience.alone_until == 0
    patience.note(-0.004, now=10)
    assert patience.alone_until == pytest.approx(10 + 0.003 * patience.PAUSE)
    # As after a suspended process.
    patience.note(-3600, now=20)
    assert patience.alone_until == 20 + patience.MAX_PAUSE


def test_loops_keep_the_threads_that_torch_gives_up(monkeypatch):
    counts = [3]
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    monkeypatch.setattr(torch, "get_num_threads", lambda: counts[-1])
    with threads.threads_for_loops_only():
        assert (torch.get_num_threads(), threads.thread_count()) == (1, 3)
    assert torch.get_num_threads() == 3
    torch.set_num_threads(2)
    assert threads.thread_count() == 2


def test_each_thread_has_its_own_scratch_space():
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(lambda: memory.kept_scratch.address).result()
        assert abs(other - memory.kept_scratch.address) >= 4 * memory.KEPT_SCRATCH
