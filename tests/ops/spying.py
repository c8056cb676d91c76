"""Telling which loops ran."""

from contextlib import contextmanager
from unittest.mock import patch

from spherical.ops.cpu import launch


@contextmanager
def loops_run():
    """Yields a set, which gains the name of each loop whose machine code is called."""
    names, loaded = set(), launch._loaded

    def spy(source, *variant):
        run, pack = loaded(source, *variant)

        def noted(*arguments):
            names.add(source.__name__.strip("_").removesuffix("_loop"))
            return run(*arguments)

        return noted, pack

    with patch.object(launch, "_loaded", spy):
        yield names
