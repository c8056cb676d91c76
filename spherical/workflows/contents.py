"""The data, known by its contents."""

from contextlib import chdir
from pathlib import Path

from diskcache import Cache

from spherical.data.listing import data_files
from spherical.data.settings import DataSettings
from spherical.errors import SphericalError
from spherical.workflows import paths
from spherical.workflows.memo import digest, file_checksum


def data_digest(data: DataSettings, memo: Cache) -> str:
    """Of the files and the settings that decide the examples. It gives away no path or name."""
    with chdir(paths.workspace()):
        if not data.url and paths.PLAN.resolve().is_relative_to(Path(data.path).resolve()):
            raise SphericalError(
                f"data.path: {data.path} also holds the pipeline's own {paths.PLAN}; "
                "move the data into a folder of its own, such as data/mine"
            )
        files = {path.as_posix(): file_checksum(path, memo) for path in data_files(data)}
    return digest(data.model_dump(mode="json", exclude={"class_names"}), files)
