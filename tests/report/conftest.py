import numpy as np
import pytest

from tests.report.runs import small_run


@pytest.fixture(scope="package")
def untrained(tmp_path_factory):
    """One untrained model, one rotated set, two classes, six test inputs, a telltale folder."""
    folder = tmp_path_factory.mktemp("home_of_alice")
    images = np.random.default_rng(0).integers(0, 256, (40, 6, 6), np.uint8)
    np.savez(folder / "mine.npz", x=images, y=np.arange(40) % 2)
    return small_run(folder, {"path": str(folder / "mine.npz")})
