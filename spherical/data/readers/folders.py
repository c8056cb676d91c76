"""A folder with a file for each example, labelled by class folders, a table or a variable."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from spherical.data.examples import SPLIT_WORDS, Examples, listed, split_in, unread
from spherical.data.fields import holds_fields
from spherical.data.listing import subfolders, walk
from spherical.data.readers import fields, npy, pictures
from spherical.data.readers.request import Request
from spherical.errors import SphericalError

Reader = Callable[[list[Path], Request], tuple[Examples, list[int]]]

# The kinds of file that may hold an example: how to tell one, and what reads a list of them.
KINDS: dict[Callable[[Path], bool], Reader] = {
    pictures.is_picture: pictures.read_each,
    npy.is_array: npy.read_each,
    holds_fields: fields.read_each,
}
# A glance reads about this many files, and the first of each class.
GLANCE_FILES = 16


def recognises(request: Request) -> bool:
    return request.path.is_dir()


def reader_of(path: Path) -> Reader | None:
    return next((reader for tells, reader in KINDS.items() if tells(path)), None)


def read(request: Request) -> Examples:
    root, settings = request.path, request.settings
    helpers = {Path(name).resolve() for name in (settings.sphere, settings.label_file) if name}
    found = [path for path in walk(root) if not helpers or path.resolve() not in helpers]
    names = [path.relative_to(root) for path in found]
    usable = [name for name in names if reader_of(name)]
    splits = _splits(root, usable, by_folders=not settings.labels)
    files = [*splits] if splits else usable

    columns: dict[str, np.ndarray] = {}
    notes: list[str] = []
    if request.table:
        files, columns, notes = request.table.for_files(root, files)
    elif not settings.labels:
        classes, notes = _classes(root, files, splits)
        files, columns = [*classes], {"targets": np.array([*classes.values()])}
    if not files:
        raise SphericalError(
            f"{root} holds neither IDX files nor a folder of images, arrays or fields for each "
            "class. For files that are not in class folders, set `labels` to a table or a variable"
        )
    if splits:
        own = np.array([splits[name] for name in files])
        if (columns.setdefault("splits", own) != own).any():
            raise SphericalError(f"the splits in {settings.labels} and in {root} disagree")
    if settings.group and not request.group_variable and "groups" not in columns:
        owners = (name.parent if settings.group == "folder" else name for name in files)
        # One subject may have a folder in each class.
        columns["groups"] = np.array(
            [str(o) if settings.group == "file" else o.name for o in owners]
        )
    notes += unread("files", (name.as_posix() for name in sorted(set(names) - set(files))))

    readers = {reader_of(name): name for name in files}
    if len(readers) > 1:
        raise SphericalError(f"{root} mixes kinds of file, such as {listed(readers.values())}")
    rows = _glanced(columns) if request.glance and "targets" in columns else np.arange(len(files))
    read_each = next(iter(readers))
    assert read_each is not None
    examples, counts = read_each([root / files[row] for row in rows], request)
    columns = {key: np.repeat(values[rows], counts) for key, values in columns.items()}
    return replace(examples, ordered=bool(request.table), **columns).noting(*notes)  # type: ignore[arg-type]


def _splits(root: Path, files: list[Path], by_folders: bool) -> dict[Path, str]:
    """The split of each file that is in one, if the user has divided them."""
    tops = {name.parts[0]: split_in(name.parts[0])[0] for name in files if name.parts[by_folders:]}
    named = {top: split for top, split in tops.items() if split}
    nested = {name.parts[0] for name in files if len(name.parts) > 2}
    kinds, everything = set(named.values()), len(named) == len(tops)

    if by_folders and not named.keys() & nested:
        if everything and len(kinds) > 1:
            raise SphericalError(
                f"{root} seems to be split into {listed(named)}, but these hold no class folders. "
                "Add those, or set `labels` to a table or a variable"
            )
    elif (len(kinds) > 1 and (everything or "train" in kinds)) or len(tops) == len(named) == 1:
        return {name: named[name.parts[0]] for name in files if name.parts[0] in named}
    elif any(top.lower() in SPLIT_WORDS for top in named):
        raise SphericalError(
            f"{root} has {listed(tops.keys() - named.keys())} beside {listed(named)}, so it is "
            "unclear whether these are splits. Name splits train, val and test"
        )
    # The splits may also lie inside the class folders.
    inner = {name: SPLIT_WORDS.get(name.parts[1].lower()) for name in files if name.parts[2:]}
    return {name: split for name, split in inner.items() if split}


def _classes(
    root: Path, files: list[Path], splits: dict[Path, str]
) -> tuple[dict[Path, str], list[str]]:
    """Each file's class folder, which is its first folder that is not a split's."""
    on_top = bool(splits) and all(split_in(name.parts[0])[0] == splits[name] for name in files)
    depth = int(on_top)
    classes = {name: name.parts[depth] for name in files if name.parts[depth + 1 :]}
    filled = {Path(*name.parts[: depth + 1]) for name in classes}
    notes = []
    for parent in sorted({folder.parent for folder in filled}):
        empty = [f for f in subfolders(root / parent) if f.relative_to(root) not in filled]
        if empty and (not on_top or split_in(parent.name)[0] == "train"):
            raise SphericalError(f"the class folder {empty[0]} holds no images, arrays or fields")
    if lost := {splits[name] for name in splits} - {splits[name] for name in classes if splits}:
        raise SphericalError(f"the {lost.pop()} set in {root} has no class folders")
    if any(name.parts[2 + bool(splits) :] for name in classes):
        notes.append("Folders inside a class folder were merged into that class.")
    return classes, notes


def _glanced(columns: dict[str, np.ndarray]) -> np.ndarray:
    """A few files from all over, and the first of each label in each split."""
    labels = columns["targets"].astype(str)
    kinds = np.strings.add(columns["splits"], labels) if "splits" in columns else labels
    spread = np.arange(0, len(labels), max(1, len(labels) // GLANCE_FILES))
    return np.union1d(spread, np.unique(kinds, return_index=True)[1])
