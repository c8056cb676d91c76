"""Telling which loops ran."""

from contextlib import contextmanager
from unittest.mock import patch

from spherical.ops.cpu import launch


@contextmanager
def loops_run():
    """Yields a set, which gains the name of each loop that is launched."""
    names, loaded = set(), launch._loaded

    def spy(source, *variant):
        loop = loaded(source, *variant)
        names.add(source.__name__.strip("_").removesuffix("_loop"))
        return loop

    with patch.object(launch, "_loaded", spy):
        yield names
