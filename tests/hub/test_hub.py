"""The real client, in processes of its own, against a loopback Hub."""

import json
import re

import pytest

from spherical import SphericalError
from spherical.files import sha256
from spherical.hub.manifest import read_manifest, run_id, write_manifest
from tests.conftest import FIXTURES, ROOT
from tests.loopback_hub import READ_TOKEN, WRITE_TOKEN
from tests.projects import python

URI = "hf://buckets/team/models/digits"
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
    hub.requests.clear()
    assert "['spectral']" in python("-c", script, uris[2]) and not hub.requests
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


def test_token_faults_are_named(hub):
    assert "none is set" in publish("spectral", check=False, HF_TOKEN="")
    assert not hub.requests
    assert "missing or invalid" in publish("spectral", check=False, HF_TOKEN="hf_wrong")
    hub.visibility = "private"
    assert "read-only" in publish("spectral", check=False, HF_TOKEN=READ_TOKEN)


@pytest.mark.parametrize(
    ("fault", "step"),
    [
        (429, "m.pt"),
        (500, "manifest"),
        ("drop", "latest"),
        ("stall", "manifest"),
        ("partial", "m.pt"),
    ],
)
def test_a_failed_push_leaves_the_previous_run_and_a_retry_completes(hub, tmp_path, fault, step):
    publish("spectral")
    struck = []

    def strike(path, body):
        struck.extend([path] * (path.endswith("/batch") and step in body))
        return fault if struck else None

    hub.fault = strike
    assert f"error: {URI}: " in publish("mlp", timeout=4, check=False) and struck
    hub.fault = lambda path, body: None
    fetch(tmp_path / "before")
    assert (tmp_path / "before/report.md").read_text() == "spectral"
    publish("mlp")
    fetch(tmp_path / "after")
    assert (tmp_path / "after/checkpoints/m.pt").read_bytes() == (FIXTURES / "mlp.pt").read_bytes()


def test_an_altered_file_is_refused_and_publishing_again_repairs_it(hub, tmp_path):
    folder = f"digits/runs/{publish('spectral')}"
    hub.files[f"{folder}/checkpoints/m.pt"] = hub.files[f"{folder}/report.md"] | {
        "path": f"{folder}/checkpoints/m.pt"
    }
    assert "m.pt does not match its checksum" in fetch(tmp_path / "run", check=False)
    assert not (tmp_path / "run").exists()
    publish("spectral")
    fetch(tmp_path / "run")
    (tmp_path / "run/report.md").write_text("mine")
    assert "report.md exists and differs" in fetch(tmp_path / "run", check=False)


@pytest.mark.parametrize("path", ["../x", "/x", "a/../../x", "C:/x", "a\\..\\x", ""])
def test_a_manifest_path_that_leaves_the_folder_is_refused(path):
    checksums = {path: sha256(b"")}
    with pytest.raises(SphericalError, match="could leave the target folder"):
        read_manifest(write_manifest(checksums), run_id(checksums))


def test_a_newer_or_swapped_manifest_is_refused():
    with pytest.raises(SphericalError, match="format version 2"):
        read_manifest(b'{"format_version": 2}', "0" * 16)
    with pytest.raises(SphericalError, match="altered"):
        read_manifest(write_manifest({"checkpoints/a.pt": "1"}), "0" * 16)
