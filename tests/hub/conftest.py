import time
from types import SimpleNamespace

import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _cache_assets, _http

URI = "hf://buckets/team/models/digits"


@pytest.fixture
def client(hub, monkeypatch):
    """The loopback Hub for this very process, whose client read its settings on import.

    The client also waits a hundredth as long between its retries.
    """
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(_cache_assets, "HF_ASSETS_CACHE", hub.folder / "assets")
    monkeypatch.setattr(_http, "time", SimpleNamespace(sleep=lambda wait: time.sleep(wait / 100)))
    return hub


def small_run(text, **others):
    return {"checkpoints/m.pt": text.encode(), "checkpoints/m.json": b"{}", **others}
