import numpy as np
import pytest
import torch

from spherical.ops import dispatch
from spherical.ops.soap import Side, SoapDirections
from spherical.training.soap import Soap, eigenvectors, refine
from tests.ops.spying import loops_run


@pytest.mark.parametrize("loops", [True, False])
def test_directions_are_adams_in_the_product_of_the_bases(monkeypatch, loops):
    monkeypatch.setattr(dispatch, "_loops_on", loops)
    shapes = [(7, 19), (1, 5), (1, 1), (513, 2), (9, 1)]
    directions = SoapDirections(shapes, torch.zeros(()), 0.8, 0.9)
    for side in (side for moments in directions.moments for side in moments.sides):
        side.basis.copy_(torch.linalg.qr(torch.randn_like(side.basis)).Q)
    gradients = torch.randn(2, sum(directions.counts))
    with loops_run() as ran:
        found = [directions(step) for step in gradients][-1]
    assert ran == ({"soap"} if loops else set())
    parts = (each.split(directions.counts, dim=-1) for each in (gradients.double(), found))
    for shape, moments, given, own in zip(shapes, directions.moments, *parts, strict=True):
        bases, (first, second) = [np.eye(size) for size in shape], given.numpy()
        for axis, covariance, basis in moments.sides:
            bases[axis] = basis.numpy()
            old, new = (np.moveaxis(each.reshape(shape), axis, 0) for each in (first, second))
            np.testing.assert_allclose(covariance, 0.9 * old @ old.T + new @ new.T, atol=1e-3)
        turn = np.kron(*bases)
        square = 0.09 * (first @ turn) ** 2 + 0.1 * (second @ turn) ** 2
        expected = turn @ ((0.16 * first + 0.2 * second) @ turn / np.sqrt(square))
        np.testing.assert_allclose(own, expected, atol=1e-4)


def test_the_power_method_finds_the_eigenvectors_and_keeps_each_ones_square():
    turn = torch.linalg.qr(torch.randn(4, 4)).Q
    covariance = turn * torch.tensor([1.0, 27, 3, 9]) @ turn.T
    side, square = Side(1, covariance, turn + 0.02 * torch.randn(4, 4)), torch.arange(4.0)[None]
    for _ in range(12):
        refine(side, square)
    torch.testing.assert_close(
        (side.basis.T @ eigenvectors(covariance).float()).abs(), torch.eye(4)
    )
    assert square.tolist() == [[1, 3, 2, 0]]


def test_soap_solves_an_ill_conditioned_least_squares_problem():
    inputs = torch.randn(200, 6) * torch.logspace(0, -2, 6) @ torch.linalg.qr(torch.randn(6, 6)).Q
    targets = inputs @ torch.randn(6, 3) + 0.01 * torch.randn(200, 3)
    weight, unused = torch.nn.Parameter(torch.zeros(6, 3)), torch.nn.Parameter(torch.ones(2))
    optimiser = Soap([unused, weight], weight_decay=1e-5)
    for step in range(400):
        (inputs @ weight - targets).square().mean().backward()
        optimiser.step(0.1 * (1 - step / 400))
    torch.testing.assert_close(
        weight.detach(), torch.linalg.lstsq(inputs, targets).solution, atol=0.01, rtol=0
    )
    assert unused.tolist() == [1, 1]
