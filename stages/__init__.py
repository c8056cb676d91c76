"""One module for each stage of dvc.yaml: take its settings, call the library, write files."""

from spherical.startup import collect_rarely

collect_rarely()
