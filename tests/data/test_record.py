"""What docs/record.md claims of the two samplers, and of the planar estimate."""

import numpy as np
import pytest
import torch

from benchmarks.six_or_nine import all_as_sixes, mistakes
from spherical.data.inputs import InputSpec
from spherical.data.projection import Projection
from spherical.data.projection_settings import ProjectionSettings


@pytest.mark.parametrize(("name", "hidden"), [("s2cnn", True), ("s2cnn_2018", False)])
def test_only_the_bilinear_sampler_hides_a_half_turn_of_the_image(mnist, name, hidden):
    nines = mnist[0][mnist[1] == 9][:50]
    turned = all_as_sixes(nines, np.full(len(nines), 9))[0][:, 0, :28, :28]
    settings = ProjectionSettings(map=name, sampling="point", band_limit=29)
    projection = Projection(
        InputSpec(projection=settings, grid={"kind": "driscoll_healy", "bandwidth": 30})
    )
    half_turns = np.tile(np.diag([-1.0, -1, 1]), (len(nines), 1, 1))
    on_sphere = projection.sample(projection.encode(nines)[:], half_turns)
    in_plane = projection.sample(projection.encode(turned)[:])
    errors = (on_sphere - in_plane).norm(dim=(1, 2)) / in_plane.norm(dim=(1, 2))
    assert errors.max() < 1e-4 if hidden else errors.min() > 0.2


def test_position_does_not_tell_a_turned_nine_from_a_six(mnist):
    images, nines = all_as_sixes(*mnist)
    assert len(images) == np.isin(mnist[1], (6, 9)).sum() == 1967
    for axis in 1, 2:
        profiles = images[:, 0].sum(dim=axis)
        centres = profiles @ torch.arange(29.0) / profiles.sum(dim=1)
        assert abs(centres[nines == 1].mean() - centres[nines == 0].mean()) < 0.05


def test_mistakes_are_counted_for_each_network_and_for_their_mean():
    logits = torch.tensor([[4.0, 0], [0, 1], [0, 4]])
    networks = [lambda images: logits, lambda images: logits[[0, 0, 1]]]
    found = mistakes(networks, torch.empty(3), torch.tensor([0, 0, 0]))
    assert (found["mistakes_of_each"], found["mistakes_together"]) == ([2, 1], 1)
