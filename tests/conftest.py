import os

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import re
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from spherical.data.dataset import read_labelled
from spherical.data.inputs import InputSpec
from tests.loopback_hub import LoopbackHub

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/fixtures/v1"
MODELS = ["spectral", "sola", "mlp", "mlp_aug", "exact"]

settings.register_profile("quick", derandomize=True, max_examples=15, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def mnist():
    """The 10,000 test digits, and their labels."""
    images, labels, _ = read_labelled(ROOT / "data/mnist", InputSpec())
    return images[:][..., 0], labels


@pytest.fixture(scope="session")
def digits(mnist):
    """1,000 test digits from 0 to 8, and their labels."""
    images, labels = mnist
    return images[labels < 9][:1000], labels[labels < 9][:1000]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A loopback Hub, which processes started by the test will talk to."""
    with LoopbackHub(tmp_path / "hub") as server:
        for key, value in server.environment().items():
            monkeypatch.setenv(key, value)
        yield server


def python_blocks(page):
    """The code of a page in docs/."""
    return re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.S)
