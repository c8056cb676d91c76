"""What is timed against what."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from torch import nn

from benchmarks.grids import Shape, activation_shapes, attention_shapes
from benchmarks.peers import E3NN_UP_TO, convolutions, e3nn_activation, harmonics_attention
from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.icosphere import icosphere
from spherical.geometry.neighbourhoods import ring_neighbourhood
from spherical.layers.activation import OversampledActivation
from spherical.layers.attention import SoLALayer
from spherical.layers.linear import PointwiseLinear
from spherical.layers.spectral import SpectralConvLayer


@dataclass(frozen=True)
class Size:
    rank: int
    lmax: int
    batch: int
    channels: tuple[int, ...] = (16, 64)
    heads: tuple[int, ...] = (1, 4)


SIZES = [
    Size(2, 6, batch=128),
    Size(3, 14, batch=32),
    Size(4, 30, batch=32),
    Size(5, 62, batch=32, channels=(16,), heads=(4,)),
    # Not tuned to.
    Size(3, 9, batch=37, channels=(24,), heads=(3,)),
]

# A module, and its input's shape with None for the batch.
Entry = tuple[nn.Module, tuple[int | None, ...]]


@dataclass(frozen=True)
class Race:
    channels: int
    heads: int | None
    ours: dict[str, Entry]
    peers: dict[str, dict[Shape, Entry]]
    """Each library, on each grid that it may choose."""


def races(size: Size) -> Iterator[Race]:
    mesh, lmax = icosphere(size.rank), size.lmax
    for channels in size.channels:
        field = (len(mesh), None, channels)
        layer = SpectralConvLayer(mesh, channels, channels, lmax)
        round_trip = nn.Sequential(layer.analysis, layer.synthesis)
        for name, ours, mix in (
            ("transform", round_trip, None),
            ("convolution", layer, layer.filter),
        ):
            shaped: dict[str, dict[Shape, Entry]] = {
                library: {shape: (peer, (None, channels, *shape)) for shape, peer in peers.items()}
                for library, peers in convolutions(lmax, len(mesh), mix).items()
            }
            yield Race(channels, None, {name: (ours, field)}, shaped)

        if lmax > E3NN_UP_TO:
            continue
        count, activation = harmonic_count(lmax), OversampledActivation(nn.GELU(), lmax)
        on_grids: dict[Shape, Entry] = {
            shape: (e3nn_activation(nn.GELU(), lmax, shape), (None, channels, count))
            for shape in activation_shapes(lmax, len(activation.grid))
        }
        entry = activation, (count, None, channels)
        yield Race(channels, None, {"activation": entry}, {"e3nn": on_grids})

    near = ring_neighbourhood(mesh)
    for channels, heads in product(size.channels, size.heads):
        # The peer ends in a linear map, so ours is given one too.
        layers: dict[str, Entry] = {
            f"{variant} SoLA": (
                nn.Sequential(
                    SoLALayer(near, channels, channels, heads, variant),
                    PointwiseLinear(channels, channels, bias=False),
                ),
                (len(mesh), None, channels),
            )
            for variant in ("softmax", "linear")
        }
        on_grids = {
            shape: (
                harmonics_attention(shape, len(near.pairs) / len(mesh), channels, heads),
                (None, channels, *shape),
            )
            for shape in attention_shapes(lmax, len(mesh))
        }
        yield Race(channels, heads, layers, {"torch-harmonics": on_grids})
