"""The real client, in processes of its own, against a loopback Hub."""

import json
import re

import pytest

from tests.conftest import FIXTURES, ROOT
from tests.hub.conftest import URI
from tests.loopback_hub import WRITE_TOKEN
from tests.projects import python

pytestmark = pytest.mark.process
PUBLISH = f"""
import sys
from pathlib import Path
from spherical.errors import exit_on_error
from spherical.hub.publish import publish
name, timeout = sys.argv[1:]
paths = Path({str(FIXTURES)!r}).glob(name + ".*")
files = {{"checkpoints/m" + path.suffix: path.read_bytes() for path in paths}}
with exit_on_error():
    print(publish({URI!r}, files | {{"report.md": name.encode()}}, timeout=float(timeout)).run)
"""


def publish(name, timeout=60, **options):
    return python("-c", PUBLISH, name, timeout, **options).strip()


def fetch(*arguments, **options):
    return python("-m", "spherical", "fetch", URI, *arguments, **options)


def test_publishing_is_private_ordered_and_idempotent(hub):
    run = publish("spectral")
    assert hub.visibility == "private"
    assert hub.batches[1:] == [[f"digits/runs/{run}/manifest.json"], ["digits/latest.json"]]
    assert publish("spectral") == run and len(hub.batches) == 3

    second = publish("mlp")
    listing = json.loads(fetch("--json"))
    assert {r["run"]: (r["latest"], r["models"]) for r in listing} == {
        run: (False, ["m"]),
        second: (True, ["m"]),
    }

    script = "import spherical, sys; print([spherical.load(u).config.name for u in sys.argv[1:]])"
    uris = [f"{URI}/latest/m.pt", f"{URI}/m.pt", f"{URI}/runs/{run}/checkpoints/m.pt"]
    assert "['mlp', 'mlp', 'spectral']" in python("-c", script, *uris)
    assert not [
        p for p in hub.folder.rglob("*") if p.is_file() and WRITE_TOKEN.encode() in p.read_bytes()
    ]


def test_the_docs_fetch_with_huggingface_hub_alone(hub, tmp_path):
    publish("spectral")
    page = (ROOT / "docs/publishing.md").read_text()
    (code,) = [
        block
        for block in re.findall(r"```python\n(.*?)```", page, re.S)
        if "download_bucket_files" in block
    ]
    python(
        "-c",
        code.replace("NAMESPACE/NAME", "team/models")
        .replace("PREFIX", "digits")
        .replace("spectral", "m"),
        cwd=tmp_path,
    )
    assert (tmp_path / "m.pt").read_bytes() == (FIXTURES / "spectral.pt").read_bytes()


def test_a_stalled_push_ends_its_process_and_leaves_the_previous_run(hub, tmp_path):
    publish("spectral")
    hub.fault = lambda path, body: "stall" if path.endswith("/batch") else None
    assert f"error: {URI}: the Hub did not finish" in publish("mlp", timeout=1, check=False)
    fetch(tmp_path / "run")
    assert (tmp_path / "run/report.md").read_text() == "spectral"
    assert "from the cache" in fetch(tmp_path / "offline", HF_HUB_OFFLINE="1")
    assert (tmp_path / "offline/report.md").read_text() == "spectral"
