"""List and download published runs, verifying every file."""

import logging
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import BucketFile, cached_assets_path

from spherical.errors import SphericalError
from spherical.files import sha256, write_file
from spherical.hub.bucket import Folder
from spherical.hub.manifest import RUN_ID, read_manifest

_CHECKPOINT_URI = re.compile(
    r"(?P<folder>hf://buckets/[^/]+/[^/]+.*?)"
    rf"(/(latest|runs/(?P<run>{RUN_ID}))(/checkpoints)?)?/(?P<name>\w[\w.-]*)\.pt"
)


def list_runs(uri: str) -> list[dict[str, Any]]:
    """The complete runs under ``uri``, oldest first."""
    folder = Folder(uri)

    def listing() -> list[dict[str, Any]]:
        entries = folder.api.list_bucket_tree(folder.bucket, f"{folder.prefix}runs", recursive=True)
        files = {
            e.path.removeprefix(folder.prefix): e for e in entries if isinstance(e, BucketFile)
        }
        latest, runs = folder.latest(), []
        for path, file in files.items():
            if match := re.fullmatch(rf"runs/({RUN_ID})/manifest\.json", path):
                inside = [Path(p) for p in files if p.startswith(f"runs/{match[1]}/checkpoints/")]
                runs.append(
                    {
                        "run": match[1],
                        "published": file.mtime.isoformat() if file.mtime else "",
                        "latest": match[1] == latest,
                        "models": sorted(p.stem for p in inside if p.suffix == ".pt"),
                    }
                )
        return sorted(runs, key=lambda run: run["published"])

    if not (runs := folder.attempt(listing)):
        raise SphericalError(f"no run is published under {uri}")
    return runs


def download_run(uri: str, target: Path, run: str = "latest") -> list[Path]:
    """Copy a verified run into ``target``, which must not hold other files of the same names."""
    files = {target / name: path.read_bytes() for name, path in _cached(uri, run).items()}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise SphericalError(f"{path} exists and differs from the run's; choose another folder")
    for path, content in files.items():
        write_file(path, content)
    return [*files]


def fetch_checkpoint(uri: str) -> Path:
    """The local copy of ``PREFIX/latest/NAME.pt`` or ``PREFIX/runs/ID/checkpoints/NAME.pt``."""
    match = _CHECKPOINT_URI.fullmatch(uri)
    if not match:
        raise SphericalError(
            f"{uri} is not of the form hf://buckets/NS/NAME/PREFIX/latest/MODEL.pt"
        )
    pair = [f"checkpoints/{match['name']}{suffix}" for suffix in (".pt", ".json")]
    return _cached(match["folder"], match["run"] or "latest", pair)[pair[0]]


def _cached(uri: str, run: str, only: Collection[str] | None = None) -> dict[str, Path]:
    """Verified files of a run, in the cache. Files that are there already are not downloaded."""
    folder = Folder(uri)
    return folder.attempt(lambda: _fetch(folder, run, only))


def _fetch(folder: Folder, run: str, only: Collection[str] | None) -> dict[str, Path]:
    if run != "latest":
        return _fetch_run(folder, run, only, offline=only is None and not folder.is_reachable())
    remembered = _cache(folder, "latest") / "run"
    last = remembered.read_text(errors="replace") if remembered.is_file() else ""
    if re.fullmatch(RUN_ID, last) and not folder.is_reachable():
        files = _fetch_run(folder, last, only, offline=True)
        logging.getLogger(__name__).warning(
            "%s cannot be reached, so this is run %s from the cache. It was the latest when it "
            "was fetched, and there may be a newer one.",
            folder.uri,
            last,
        )
        return files
    if (latest := folder.latest()) is None:
        raise SphericalError(
            f"no run is published under {folder.uri}: it has no latest.json. Bare weights, such "
            "as the model card's own files, lack the config that says how to rebuild the model"
        )
    files = _fetch_run(folder, latest, only, offline=False)
    write_file(remembered, latest)
    return files


def _fetch_run(
    folder: Folder, run: str, only: Collection[str] | None, offline: bool
) -> dict[str, Path]:
    if not re.fullmatch(RUN_ID, run):
        raise SphericalError(f"{run!r} is not a run id; `spherical fetch URI` lists them")
    local = _cache(folder, run)

    def download(paths: list[str]) -> dict[str, bytes]:
        if paths and offline:
            raise SphericalError(
                f"{folder.uri} cannot be reached, and the cache has no {paths[0]} of run {run}"
            )
        contents = folder.read([f"runs/{run}/{path}" for path in paths]) if paths else {}
        for path in paths:
            if f"runs/{run}/{path}" not in contents:
                raise SphericalError(f"{folder.uri}/runs/{run}/{path} is missing")
        return {path: contents[f"runs/{run}/{path}"] for path in paths}

    checksums = None
    # The id vouches for the checkpoints; a repair may have replaced the files that hold timings.
    if only is not None or offline:
        with suppress(OSError, SphericalError):
            checksums = read_manifest((local / "manifest.json").read_bytes(), run)
    if checksums is None:
        manifest = download(["manifest.json"])["manifest.json"]
        checksums = read_manifest(manifest, run)
        write_file(local / "manifest.json", manifest)

    wanted = [*checksums] if only is None else [*only]
    if absent := [path for path in wanted if path not in checksums]:
        models = ", ".join(Path(path).name for path in checksums if path.endswith(".pt"))
        raise SphericalError(f"run {run} has no {absent[0]}; it has {models}")
    stale = [
        path
        for path in wanted
        if not (local / path).is_file() or sha256((local / path).read_bytes()) != checksums[path]
    ]
    for path, content in download(stale).items():
        if sha256(content) != checksums[path]:
            raise SphericalError(f"{folder.uri}/runs/{run}/{path} does not match its checksum")
        write_file(local / path, content)
    return {path: local / path for path in [*wanted, "manifest.json"]}


def _cache(folder: Folder, name: str) -> Path:
    return cached_assets_path("spherical", sha256(folder.uri.encode())[:16], name)
