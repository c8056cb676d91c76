"""Which reader a data set needs. A new format is a module beside this one, and a line here."""

from spherical.data.examples import Examples
from spherical.data.fields import SUFFIXES
from spherical.data.readers import fields, folders, idx, npy, npz
from spherical.data.readers.request import Request
from spherical.errors import SphericalError

# Each has `recognises(request)` and `read(request)`. The first that recognises the data reads it.
READERS = [idx, npz, npy, fields, folders]


def read_examples(request: Request) -> Examples:
    """Everything that the files say about their examples, whose values are read later."""
    settings, path = request.settings, request.path
    if not settings.url and not path.exists():
        raise SphericalError(f"{path} does not exist")
    reader = next((reader for reader in READERS if reader.recognises(request)), None)
    if reader is None:
        raise SphericalError(
            f"{path} is in no known format. A data set is a folder, or a file that ends in "
            f".npz {' '.join(SUFFIXES)}"
        )
    if reader is not idx:
        request.refuse(["idx_prefix"], "data that is not in IDX files")
    if settings.targets or request.dense or not settings.label_file:
        request.refuse(["label_column"], "data with named targets, or with no table of labels")
    if (settings.targets or settings.target_path) and not settings.label_file:
        request.refuse(["labels"], "data with `targets` or `target_path`")
    examples: Examples = reader.read(request)
    if not len(examples):
        raise SphericalError(f"{path} holds no examples")
    if settings.target_path and reader is not folders:
        second = read_examples(request.for_target_path())
        return fields.with_maps(examples, second, settings.target_path)
    return examples
