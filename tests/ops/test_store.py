"""No state of the cache, and no failure to compile, changes an answer."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from unittest.mock import Mock

import pytest
import torch
from torch.nn import functional

from spherical.layers import PointwiseLinear
from spherical.ops.cpu import compiler, launch, store
from tests.conftest import ROOT
from tests.ops.spying import loops_run
from tests.projects import python

compiled_once = cache(compiler.compile_loop)


@pytest.fixture
def compiles(monkeypatch, tmp_path):
    """Counts compilations. The cache is empty, and each call looks in it as a new process would."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(launch, "_loaded", launch._loaded.__wrapped__)
    monkeypatch.setattr(compiler, "compile_loop", Mock(wraps=compiled_once))
    return compiler.compile_loop


@torch.no_grad()
def assert_right(loops=frozenset({"map"})):
    layer, values = PointwiseLinear(5, 7), torch.randn(30, 5)
    with loops_run() as ran:
        torch.testing.assert_close(layer(values), functional.linear(values, *layer.parameters()))
    assert ran == loops


@pytest.mark.parametrize(
    "damage",
    [
        lambda code: b"",
        lambda code: code[:2000],
        lambda code: code[:200] + bytes(999) + code[1199:],
    ],
    ids=["emptied", "truncated", "zeroed"],
)
def test_a_damaged_file_is_compiled_anew(compiles, damage):
    assert_right()
    assert_right()
    assert compiles.call_count == 1
    (file,) = store.cache_folder().iterdir()
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    assert_right()
    assert compiles.call_count == 2 and file.read_bytes() == whole


def test_edited_source_is_compiled_anew(compiles, monkeypatch):
    assert_right()
    monkeypatch.setattr(store, "_source_hash", lambda _: "another")
    assert_right()
    assert compiles.call_count == 2


def test_loops_run_with_nowhere_to_keep_them(compiles, tmp_path):
    # A file in the folder's place stops root too.
    (tmp_path / "spherical").touch()
    assert_right()


def test_a_loop_that_cannot_be_compiled_gives_way_to_torch(compiles):
    compiles.side_effect = RuntimeError("no such instruction")
    with pytest.warns(UserWarning, match="slower operators.*no such instruction"):
        assert_right(set())
    assert_right(set())
    assert compiles.call_count == 1


def test_so_does_a_backward_loop(compiles):
    layer, values = PointwiseLinear(5, 7, bias=False), torch.randn(30, 5)
    result = layer(values)
    compiles.side_effect = RuntimeError
    with pytest.warns(UserWarning, match="slower operators"):
        result.sum().backward()
    torch.testing.assert_close(layer.weight.grad, values.sum(dim=0).expand(7, 5))


SCRIPT = """
import sys, torch
from spherical.layers import PointwiseLinear
from tests.ops.spying import loops_run

layer, values = PointwiseLinear(16, 16), torch.randn(999, 16)
with loops_run() as ran:
    right = layer(values).allclose(torch.nn.Linear.forward(layer, values), atol=1e-5)
print(right, "loop" if ran else "torch", "compiled" if "numba" in sys.modules else "only")
"""
run_script = partial(python, "-W", "error", "-c", SCRIPT, cwd=ROOT)


@pytest.mark.process
@pytest.mark.parametrize("variable", [{"SPHERICAL_LOOPS": "0"}, {"NUMBA_DISABLE_JIT": "1"}])
def test_a_variable_turns_the_loops_off(variable):
    assert "True torch only" in run_script(**variable)


@pytest.mark.process
def test_processes_fill_the_cache_together_and_a_later_one_needs_no_numba(tmp_path):
    run = partial(run_script, NUMBA_CACHE_DIR=str(tmp_path))
    with ThreadPoolExecutor() as pool:
        racers = [pool.submit(run) for _ in range(2)]
    assert all("True loop" in racer.result() for racer in racers)
    assert "True loop only" in run()
    assert len([*(tmp_path / "spherical/loops").iterdir()]) == 1
