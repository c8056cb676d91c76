"""A folder with a file for each example, labelled by class folders, a table or a variable."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spherical.data.examples import SPLIT_WORDS, Examples, listed, split_in, unread
from spherical.data.fields import holds_fields
from spherical.data.labels import natural_key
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
    names = _contents(root, [settings.sphere, settings.label_file, settings.target_path])
    usable = [name for name in names if reader_of(name)]
    by_folders = request.needs_targets and not request.dense
    splits = _splits(root, usable, by_folders)
    files = [*splits] if splits else usable

    columns: dict[str, Any] = {}
    notes: list[str] = []
    target_names = None
    if request.table:
        files, (columns, notes, target_names) = request.table.for_files(root, files)
    elif by_folders:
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
        # A folder goes by its name alone, as one subject may have a folder in each class.
        by_file = settings.group == "file"
        columns["groups"] = np.array([str(name) if by_file else name.parent.name for name in files])
    columns["origins"] = np.arange(len(files))
    notes += unread("files", (name.as_posix() for name in sorted(set(names) - set(files))))

    rows = _glanced(columns, request.task) if request.glance else columns["origins"]
    files = [files[row] for row in rows]
    examples, counts = _read_each(root, files, request)
    if settings.target_path:
        examples = _with_partners(examples, dict(zip(files, counts, strict=True)), request)
    columns = {key: np.repeat(values[rows], counts, axis=0) for key, values in columns.items()}
    columns["target_names"] = target_names or examples.target_names
    return replace(examples, ordered=not by_folders, **columns).noting(*notes)


def _contents(root: Path, helpers: list[Any]) -> list[Path]:
    """The files under ``root``, with numbers in their order, but for those that settings name."""
    apart = {file.resolve() for helper in helpers if helper for file in walk(Path(helper))}
    found = (path for path in walk(root) if not apart or path.resolve() not in apart)
    return sorted((path.relative_to(root) for path in found), key=natural_key)


def _read_each(root: Path, files: list[Path], request: Request) -> tuple[Examples, list[int]]:
    readers = {reader: name for name in files if (reader := reader_of(name))}
    if len(readers) > 1:
        raise SphericalError(f"{root} mixes kinds of file, such as {listed(readers.values())}")
    return next(iter(readers))([root / name for name in files], request)


def _with_partners(examples: Examples, counts: dict[Path, int], request: Request) -> Examples:
    """Each file's targets are in the file of the same name under `target_path`."""
    second = request.for_target_path()
    partners = {_bare(name): name for name in _contents(second.path, []) if reader_of(name)}
    for name in counts:
        if _bare(name) not in partners:
            raise SphericalError(f"the folder {second.path} has no file of targets for {name}")
    files = [partners.pop(_bare(name)) for name in counts]
    maps, sizes = _read_each(second.path, files, second)
    for name, size, count in zip(files, sizes, counts.values(), strict=True):
        if size != count:
            raise SphericalError(f"{second.path / name} has {size} maps for {count} example(s)")
    notes = unread("files of targets", (name.as_posix() for name in partners.values()))
    return fields.with_maps(examples, maps, str(second.path)).noting(*notes)


def _bare(name: Path) -> str:
    """Without the suffix that tells its format."""
    return str(Path(str(name).removesuffix(".gz")).with_suffix(""))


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


def _glanced(columns: dict[str, np.ndarray], task: str) -> np.ndarray:
    """A few files from all over, and the first of each label in each split."""
    rows = columns["origins"]
    kinds = columns.get("splits", np.full(len(rows), ""))
    if task == "classification":
        if "targets" not in columns or columns["targets"].ndim > 1:
            return rows
        kinds = np.strings.add(kinds, columns["targets"].astype(str))
    spread = rows[:: max(1, len(rows) // GLANCE_FILES)]
    return np.union1d(spread, np.unique(kinds, return_index=True)[1])
