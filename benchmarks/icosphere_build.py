"""Build a spectral convolution on the two finest icospheres, into icosphere_build.json."""

import time
from functools import partial
from pathlib import Path

from benchmarks.processes import alone, peak_memory
from spherical.files import rounded, write_json
from spherical.geometry.icosphere import icosphere
from spherical.layers.spectral import SpectralConvLayer

LMAX_OF_RANK = {5: 62, 6: 126}


def build(rank: int) -> dict[str, float]:
    """The mesh, both transforms and the filter. The peak includes Python and torch themselves."""
    start, cpu = time.perf_counter(), time.process_time()
    SpectralConvLayer(icosphere(rank), 16, 16, LMAX_OF_RANK[rank])
    times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu}
    return times | peak_memory()


def main() -> None:
    rows = [
        {"rank": rank, "lmax": lmax} | alone(partial(build, rank))
        for rank, lmax in LMAX_OF_RANK.items()
    ]
    write_json(Path(__file__).with_name("icosphere_build.json"), rounded(rows, 3))


if __name__ == "__main__":
    main()
