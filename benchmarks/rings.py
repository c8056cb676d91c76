"""The races on grids of rings, where every library takes the same grid and the same maps."""

import sys
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from benchmarks.agreement import TOLERANCE
from benchmarks.peers import EQUIANGULAR, GAUSS, HarmonicsConv, ring_grid
from benchmarks.ring_peers import HEALPIX, Problem, Settings, relative_error, with_ducc, with_shtns
from benchmarks.timing import Call, fastest, medians, step
from spherical.geometry import transforms
from spherical.geometry.healpix import healpix
from spherical.layers.spectral import SpectralConvLayer
from spherical.training.resources import keep_freed_memory

Row = dict[str, Any]
MAPS, THREADS, CHANNELS = (16, 256), (1, 2), 16
# ducc0 may stop at this many times our error, so that rounding costs it no iteration.
ERROR_MARGIN = 2


def problems() -> Iterator[tuple[Problem, tuple[int, ...]]]:
    """Each with its counts of maps."""
    for (kind, rings), lmax, spin in product(
        ((GAUSS, 1), (EQUIANGULAR, 2)), (63, 127, 255), (0, 1)
    ):
        grid = ring_grid((rings * (lmax + 1), 2 * lmax + 2), kind)
        yield Problem(kind, grid, lmax, spin), MAPS
    for nside in 32, 64, 128:
        yield Problem(HEALPIX, healpix(nside), 2 * nside, 0), MAPS
    # Not tuned to.
    yield Problem(GAUSS, ring_grid((160, 320), GAUSS), 106, 0), (37,)
    yield Problem(GAUSS, ring_grid((94, 192), GAUSS), 93, 1), (48,)
    yield Problem(EQUIANGULAR, ring_grid((180, 360), EQUIANGULAR), 89, 0), (80,)
    yield Problem(EQUIANGULAR, ring_grid((181, 360), EQUIANGULAR), 179, 1), (37,)
    yield Problem(HEALPIX, healpix(48), 96, 1), (37,)
    yield Problem(GAUSS, ring_grid((200, 400), GAUSS), 199, 0), (1,)


def ring_rows(only: str = "") -> list[Row]:
    rows, before = [], torch.get_num_threads()
    for problem, counts in tqdm([*problems()], desc="rings", disable=None):
        if only not in _name(problem):
            continue
        race = Race(problem)
        for threads, count in product(THREADS, counts):
            torch.set_num_threads(threads)
            rows += [row | {"tuned": counts == MAPS} for row in race.rows(count, threads)]
    torch.set_num_threads(before)
    return rows


class Race:
    def __init__(self, problem: Problem) -> None:
        self.problem, (grid, lmax, spin) = problem, (problem.grid, problem.lmax, problem.spin)
        down = transforms.tangent_analysis if spin else transforms.analysis
        up = transforms.tangent_synthesis if spin else transforms.synthesis
        self.ours = nn.Sequential(down(grid, lmax), up(grid, lmax))
        self.jobs: dict[str, tuple[nn.Module, nn.Module]] = {}
        self.chosen: dict[tuple[str, int], str] = {}
        if problem.is_quadrature:
            peer = HarmonicsConv(problem.shape, lmax, None, problem.kind, spin)
            self.jobs["transform"] = self.ours, peer
        if problem.is_quadrature and not spin:
            layer = SpectralConvLayer(grid, CHANNELS, CHANNELS, lmax)
            peer = HarmonicsConv(problem.shape, lmax, layer.filter.weight, problem.kind)
            self.jobs["convolution"] = layer, peer

    def rows(self, count: int, threads: int) -> list[Row]:
        problem, components = self.problem, 1 + self.problem.spin
        field = self.ours[1](torch.randn(components * (problem.lmax + 1) ** 2, count))
        maps = field.T.reshape(count, components, -1).contiguous()
        error = relative_error(self.ours(field).numpy(), field.numpy())
        compiled = {
            "ducc0": with_ducc(problem, maps.numpy(), threads, ERROR_MARGIN * error),
            "SHTns": with_shtns(problem, maps.numpy(), threads),
        }
        calls = {
            name: self._fastest(name, threads, settings, maps.numpy())
            for name, settings in compiled.items()
            if settings
        }
        with torch.no_grad():
            races = {("transform", "inference"): (step(self.ours, field, False), calls)}
            for job, training in product(self.jobs, (False, True)):
                if job == "transform" or count % CHANNELS == 0:
                    ours, peer = self._steps(job, field, maps, training)
                    key = job, "training" if training else "inference"
                    races.setdefault(key, (ours, {}))[1]["torch-harmonics"] = peer
        rows = []
        for (job, mode), (ours, peers) in races.items():
            with torch.set_grad_enabled(mode == "training"):
                ours()
                times = medians({"ours": ours, **peers})
            facts = {"job": job, "grid": _name(problem), "mode": mode}
            case = ", ".join([*facts.values(), f"{count} maps", f"threads {threads}"])
            rows += [
                {"case": case, "peer": peer, "ours_ms": times["ours"], "peer_ms": times[peer]}
                | {"peer_setting": self.chosen.get((peer, threads)), "our_error": error}
                | facts
                | {"kind": _kind(problem), "lmax": problem.lmax, "maps": count, "threads": threads}
                for peer in peers
            ]
        return rows

    def _fastest(self, library: str, threads: int, settings: Settings, maps: np.ndarray) -> Call:
        """Chosen on the fewest maps, and checked to give those maps back."""
        if self.chosen.get((library, threads)) not in settings:
            name = fastest({name: trip.run for name, trip in settings.items()})
            self.chosen[library, threads], trip = name, settings[name]
            _require_same(library, trip.maps(trip.run()), maps)
        return settings[self.chosen[library, threads]].run

    def _steps(self, job: str, field: Tensor, maps: Tensor, training: bool) -> tuple[Call, Call]:
        (ours, peer), shape = self.jobs[job], self.problem.shape
        images = maps.unflatten(2, shape)
        if job == "convolution":
            field, images = field.unflatten(1, (-1, CHANNELS)), images.view(-1, CHANNELS, *shape)
        if not training and len(maps) < max(MAPS):
            wanted = ours(field).flatten(1).T.reshape(images.shape)
            _require_same("torch-harmonics", peer(images).numpy(), wanted.numpy())
        return step(ours, field, training), step(peer, images, training)


def _require_same(library: str, given: np.ndarray, wanted: np.ndarray) -> None:
    if not (error := relative_error(given, wanted)) < TOLERANCE:
        raise AssertionError(f"{library} computes something else: it differs by {error:.1e}")


def _kind(problem: Problem) -> str:
    return "Gauss" if problem.kind == GAUSS else problem.kind


def _name(problem: Problem) -> str:
    if problem.kind == HEALPIX:
        grid = f"HEALPix {problem.grid.spec['nside']}"
    else:
        grid = "{} {}×{}".format(_kind(problem), *problem.shape)
    return f"{grid}, lmax {problem.lmax}, spin {problem.spin}"


if __name__ == "__main__":
    keep_freed_memory()
    for row in ring_rows(sys.argv[1]):
        ratio = row["peer_ms"] / row["ours_ms"]
        print(f"{row['case']}: {row['ours_ms']:.3g} ms, {ratio:.1f}× {row['peer']}")
