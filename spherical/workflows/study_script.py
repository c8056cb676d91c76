"""A study's own Python file, which makes its data and may add findings to its report."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from spherical.config import explained
from spherical.errors import SphericalError
from spherical.files import write_file
from spherical.workflows import paths
from spherical.workflows.imports import LIBRARY, Imports
from spherical.workflows.memo import digest, open_memo
from spherical.workflows.study_file import Finding

# Hidden, so that no reader takes it for data.
MAKER = ".made_by"


class Script:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise SphericalError(f"the study's script {path} does not exist")
        self.path, self.data = path, paths.STUDY_DATA / path.stem
        self._name = f"{path.parent.name}.{path.stem}"
        sys.path.append(str(path.absolute().parents[1]))
        self._module = import_module(self._name)
        if not hasattr(self._module, "make_data"):
            raise SphericalError(f"{path} has no `make_data` function")

    def make_data(self) -> None:
        """Write the data, whole or not at all, unless this very script has done so."""
        with open_memo() as memo:
            code = Imports(memo, []).reached(self._name)["code"]
        maker = digest({k: v for k, v in code.items() if k.partition(".")[0] != LIBRARY})
        if self.data.exists():
            if not (self.data / MAKER).is_file():
                raise SphericalError(f"{self.data} was not made by {self.path}; move it away")
            if (self.data / MAKER).read_text() == maker:
                return
        self.data.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.data.parent) as scratch:
            (fresh := Path(scratch, self.data.name)).mkdir()
            self._module.make_data(fresh)
            write_file(fresh / MAKER, maker)
            if self.data.exists():
                self.data.rename(Path(scratch, ".outdated"))
            fresh.rename(self.data)

    def findings(self, checkpoints: dict[str, Path], folder: Path) -> list[dict[str, Any]]:
        if not hasattr(self._module, "findings"):
            return []
        from spherical.checkpoints import load_file

        models = {row: load_file(path) for row, path in checkpoints.items()}
        found = self._module.findings(models, self.data, folder)
        with explained(f"{self.path}: findings"):
            return [each.model_dump() for each in TypeAdapter(list[Finding]).validate_python(found)]
