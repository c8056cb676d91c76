"""Fetching runs: old ones, damaged ones, and with no network."""

import json

import pytest
import torch

import spherical
from spherical import SphericalError
from spherical.files import sha256
from spherical.hub.bucket import Folder
from spherical.hub.fetch import download_run, fetch_checkpoint, list_runs
from spherical.hub.manifest import read_manifest, run_id, write_manifest
from spherical.hub.publish import publish
from tests.conftest import FIXTURES
from tests.hub.conftest import URI, small_run

LATEST = f"{URI}/latest/m.pt"


def test_a_version_1_run_lists_fetches_and_loads_beside_a_newer_one(client, tmp_path):
    old = FIXTURES.parent / "published_v1"
    paths = [path for path in old.rglob("*") if path.is_file()]
    client.visibility = "private"
    Folder(URI).write({path.relative_to(old).as_posix(): path.read_bytes() for path in paths})
    run = json.loads((old / "latest.json").read_text())["run"]

    fetched, local = spherical.load(f"{URI}/latest/mlp.pt"), spherical.load(FIXTURES / "mlp.pt")
    signals = torch.rand(2, 162)
    assert torch.equal(fetched(signals), local(signals))

    newer = publish(URI, small_run("a")).run
    listed = {row["run"]: (row["latest"], row["models"]) for row in list_runs(URI)}
    assert listed == {run: (False, ["mlp"]), newer: (True, ["m"])}
    files = download_run(URI, tmp_path / "run", run)
    assert len(files) == 4
    for path in files:
        original = old / "runs" / run / path.relative_to(tmp_path / "run")
        assert path.read_bytes() == original.read_bytes()


def test_a_damaged_file_in_the_cache_is_downloaded_again(client):
    publish(URI, small_run("weights"))
    cache = fetch_checkpoint(LATEST).parents[1]
    for name in ("manifest.json", "checkpoints/m.pt", "../latest/run"):
        whole = (cache / name).read_bytes()
        for damage in (b"", b"\xff\x00", write_manifest({"other": "1"})):
            (cache / name).write_bytes(damage)
            assert fetch_checkpoint(LATEST).read_bytes() == b"weights"
            assert (cache / name).read_bytes() == whole


@pytest.mark.parametrize("how", ["no answer", "offline mode"])
def test_offline_latest_is_the_cached_run_and_says_so(client, monkeypatch, caplog, tmp_path, how):
    run = publish(URI, small_run("first", **{"report.md": b"report"})).run
    fetch_checkpoint(LATEST)
    assert not caplog.text
    publish(URI, small_run("second"))
    with monkeypatch.context() as offline:
        if how == "offline mode":
            offline.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        else:
            offline.setattr(client, "fault", lambda path, body: "drop")
        assert fetch_checkpoint(LATEST).read_bytes() == b"first"
        assert f"cannot be reached, so this is run {run} from the cache" in caplog.text
        with pytest.raises(SphericalError, match=r"cannot be reached.* has no report\.md"):
            download_run(URI, tmp_path / "run")
    assert fetch_checkpoint(LATEST).read_bytes() == b"second"


def test_a_refusal_is_not_taken_for_being_offline(client, monkeypatch):
    publish(URI, small_run("a"))
    fetch_checkpoint(LATEST)
    monkeypatch.setenv("HF_TOKEN", "hf_revoked")
    with pytest.raises(SphericalError, match="missing or invalid"):
        fetch_checkpoint(LATEST)


def test_a_pinned_run_in_the_cache_needs_no_network(client, tmp_path):
    run = publish(URI, small_run("a")).run
    download_run(URI, tmp_path / "first")
    client.fault = lambda path, body: "drop"
    client.requests.clear()
    assert fetch_checkpoint(f"{URI}/runs/{run}/checkpoints/m.pt").read_bytes() == b"a"
    assert not client.requests
    assert len(download_run(URI, tmp_path / "second", run)) == 3


def test_an_altered_file_is_refused_and_publishing_again_repairs_it(client, tmp_path):
    run = publish(URI, small_run("a")).run
    Folder(URI).write({f"runs/{run}/checkpoints/m.pt": b"altered"})
    with pytest.raises(SphericalError, match=r"m\.pt does not match its checksum"):
        download_run(URI, tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert publish(URI, small_run("a")).uploaded
    download_run(URI, tmp_path / "run")
    (tmp_path / "run/checkpoints/m.json").write_text("mine")
    with pytest.raises(SphericalError, match=r"m\.json exists and differs"):
        download_run(URI, tmp_path / "run")


@pytest.mark.parametrize("path", ["../x", "/x", "a/../../x", "C:/x", "a\\..\\x", ""])
def test_a_manifest_path_that_leaves_the_folder_is_refused(path):
    checksums = {path: sha256(b"")}
    with pytest.raises(SphericalError, match="could leave the target folder"):
        read_manifest(write_manifest(checksums), run_id(checksums))


def test_a_newer_or_swapped_manifest_is_refused():
    with pytest.raises(SphericalError, match="format version 3"):
        read_manifest(b'{"format_version": 3}', "0" * 16)
    with pytest.raises(SphericalError, match="altered"):
        read_manifest(write_manifest({"metrics.json": "1"}), run_id({"metrics.json": "2"}))
