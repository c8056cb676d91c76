"""Loading a checkpoint from wherever it is."""

from pathlib import Path

from spherical.checkpoints import File, load_file
from spherical.models.network import Network


def load(source: File, model_file: File | None = None) -> Network:
    """Load a verified model, in evaluation mode, from a path or an ``hf://buckets/...`` URI.

    A checkpoint holds no code. If its architecture is neither the library's nor in ``models/``
    under the working folder, ``model_file`` must name the Python file that defines it.
    """
    if str(source).startswith("hf://"):
        from spherical.hub.fetch import fetch_checkpoint

        source = fetch_checkpoint(str(source))
    return load_file(Path(source), model_file)
