"""The icosahedron's 120 symmetries, and the harmonics sorted by how those act on them.

Each symmetry is one of the eight sign flips after one of 15 `cosets`. The harmonics of a degree
combine into families of 1, 3, 3, 4 or 5 partners, which the symmetries mix only among themselves,
by the matrices of one of ten irreducible representations (irreps).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from spherical.geometry.harmonics import band_limit_of, degrees, harmonics, orders
from spherical.geometry.icosphere import GOLDEN_RATIO
from spherical.geometry.symmetry import CHARACTERS, parity_classes, slots_by_class

COSETS = 15
# The flips that are rotations.
_HALF_TURNS = [0, 3, 5, 6]


@dataclass(frozen=True)
class Irrep:
    matrices: np.ndarray
    """``(cosets, partners, partners)``: a family at a point's image is this times its values."""
    classes: np.ndarray
    """Each partner's class under the flips, as in `parity_classes`."""

    def __len__(self) -> int:
        return len(self.classes)


@dataclass(frozen=True)
class AdaptedHarmonics:
    """An orthonormal basis of families. It mixes only harmonics of one degree and one class."""

    lmax: int
    families: list[list[np.ndarray]]
    """For each irrep and each degree: ``(the degree's harmonics, families, partners)``."""

    def at(self, points: np.ndarray) -> Iterator[np.ndarray]:
        """Each irrep's values, ``(points, families, partners)``."""
        by_degree = _by_degree(harmonics(points, self.lmax))
        for families in self.families:
            pairs = zip(by_degree, families, strict=True)
            yield np.hstack([np.tensordot(values, own, 1) for values, own in pairs])


@dataclass(frozen=True)
class BasisChange:
    """`AdaptedHarmonics` as a square matrix for each degree and class.

    Adapted harmonics are numbered by irrep, then by family in rising degree, then by partner.
    """

    squares: list[np.ndarray]
    """Each is ``(harmonics, adapted harmonics)``."""
    harmonic_of_slot: np.ndarray
    slot_of_harmonic: np.ndarray
    adapted_of_slot: np.ndarray
    slot_of_adapted: np.ndarray
    family_counts: list[int]


@dataclass(frozen=True)
class CosetMixes:
    """Each class has 15 seats: one for each pair of partners whose first is of that class."""

    matrices: np.ndarray
    """``(classes, cosets, seats)``: the irreps' entries."""
    seats: list[np.ndarray]
    """For each irrep, ``(partners, partners)``: an index into ``(classes, seats)``."""
    squares: np.ndarray
    """``matrices``, after a Hadamard transform of each quartet and with rows in ``order``. That
    leaves diagonal blocks of 6, 3, 3 and 3 in classes 0 and 7, and of 3, 4, 4 and 4 in the rest."""
    order: np.ndarray


def cosets() -> np.ndarray:
    """Rotations ``(15, 3, 3)``: three that permute the axes, then three quartets.

    The members of a quartet differ by a half turn about an axis, which comes first.
    """
    return _products(_generators(), np.array([1, 2, 4]))


def _generators() -> np.ndarray:
    """A third of a turn about a face's centre, and a fifth about a corner."""
    # Here, since that module needs torch, and the report imports this one.
    from spherical.geometry.rotations import turns

    return turns([[1.0, 1, 1], [0, 1, GOLDEN_RATIO]], [2 * np.pi / 3, 2 * np.pi / 5])


@cache
def irreps() -> list[Irrep]:
    """Degrees 0, 1 and 2 each hold one irrep, and degree 3 two. Each has a twin of other parity."""
    *low, cubic = _representations(3)
    classes = _by_degree(parity_classes(3))
    # Averaged over the group, the projection onto xyz becomes that onto its family of four.
    xyz = cubic[:, classes[3].argmax()]
    labels, vectors = np.linalg.eigh(8 * (4 / COSETS) * xyz.T @ xyz + np.diag(classes[3]))
    found = list(zip(low, classes, strict=False))
    for own in slice(3), slice(3, 7):
        matrices = vectors[:, own].T @ cubic @ vectors[:, own]
        found.append((matrices, labels[own].round().astype(int) % 8))
    return [Irrep(matrices, own ^ twin) for matrices, own in found for twin in (0, 7)]


@cache
def coset_mixes() -> CosetMixes:
    entries = np.hstack([irrep.matrices.reshape(COSETS, -1) for irrep in irreps()])
    first = np.concatenate([irrep.classes.repeat(len(irrep)) for irrep in irreps()])
    second = np.concatenate([np.tile(irrep.classes, len(irrep)) for irrep in irreps()])
    # Half turns cannot tell a class from its opposite.
    block = np.minimum(second, second ^ 7)
    seated = np.lexsort([block, first]).reshape(8, COSETS)
    matrices = entries[:, seated].transpose(1, 0, 2)
    quartets = CHARACTERS[:4, :4] @ matrices[:, 3:].reshape(8, 3, 4, COSETS) / 4
    sparse = np.hstack([matrices[:, :3], quartets.reshape(8, -1, COSETS)])
    order = np.take_along_axis(block[seated], abs(sparse).argmax(axis=2), 1).argsort(kind="stable")
    seats = np.split(seated.ravel().argsort(), np.cumsum([len(own) ** 2 for own in irreps()]))
    seats = [own.reshape(len(irrep), -1) for own, irrep in zip(seats, irreps(), strict=False)]
    return CosetMixes(matrices, seats, np.take_along_axis(sparse, order[..., None], 1), order)


@lru_cache(maxsize=2)
def adapted_harmonics(lmax: int) -> AdaptedHarmonics:
    classes = _by_degree(parity_classes(lmax))
    by_degree = [
        [_families(irrep, matrices, own) for irrep in irreps()]
        for matrices, own in zip(_representations(lmax), classes, strict=True)
    ]
    return AdaptedHarmonics(lmax, [list(own) for own in zip(*by_degree, strict=True)])


def basis_change(basis: AdaptedHarmonics, lmax: int) -> BasisChange:
    """For the degrees of ``basis`` up to ``lmax``."""
    families = [own[: lmax + 1] for own in basis.families]
    counts = [[part.shape[1] for part in own] for own in families]
    # A degree has four of the classes, and their lower two bits tell them apart.
    block_of_harmonic = 4 * degrees(lmax) + parity_classes(lmax) % 4
    block_of_adapted = np.concatenate(
        [
            np.add.outer(4 * np.repeat(np.arange(lmax + 1), own), irrep.classes % 4).ravel()
            for irrep, own in zip(irreps(), counts, strict=True)
        ]
    )
    plain = slots_by_class(block_of_harmonic, 4 * (lmax + 1))[1:]
    adapted = slots_by_class(block_of_adapted, 4 * (lmax + 1))[1:]
    squares = []
    for degree, parts in enumerate(zip(*families, strict=True)):
        whole = np.hstack([part.reshape(len(part), -1) for part in parts])
        rows, columns = (own[own // 4 == degree] for own in (block_of_harmonic, block_of_adapted))
        squares += [whole[rows % 4 == own][:, columns % 4 == own] for own in range(4)]
    return BasisChange(squares, *plain, *adapted, [sum(own) for own in counts])


def _families(irrep: Irrep, matrices: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """By the projection operators, in a degree on which the cosets act by ``matrices``."""
    first = classes == irrep.classes[0]
    # These take a family's first partner to each partner, and all else to zero.
    shifts = np.tensordot(irrep.matrices[:, :, 0].T, matrices[:, :, first], 1)
    shifts *= (classes == irrep.classes[:, None])[..., None] * (len(irrep) / COSETS)
    values, vectors = np.linalg.eigh(shifts[0, first])
    return (shifts @ vectors[:, values > 0.5]).transpose(1, 2, 0)


def _representations(lmax: int) -> Iterator[np.ndarray]:
    """The cosets' matrices on the harmonics of each degree."""
    import torch

    from spherical.geometry.rotations import rotate_coefficients

    places = degrees(lmax) + orders(lmax)
    identities = torch.from_numpy(np.eye(2 * lmax + 1)[places, None])
    with torch.device("cpu"):
        turned = [rotate_coefficients(identities, turn)[:, 0].numpy() for turn in _generators()]
    for degree, classes in enumerate(_by_degree(parity_classes(lmax))):
        rows = slice(degree**2, (degree + 1) ** 2)
        yield _products([own[rows, : len(classes)] for own in turned], classes)


def _products(generators: Iterable[np.ndarray], classes: np.ndarray) -> np.ndarray:
    """The cosets, in a representation whose basis has these ``classes``."""
    third, fifth = generators
    thirds = np.stack([np.eye(len(third)), third, third.T])
    quartets = (thirds @ fifth)[:, None] * CHARACTERS[_HALF_TURNS][:, None, classes]
    return np.concatenate([thirds, *quartets])


def _by_degree(values: np.ndarray) -> list[np.ndarray]:
    """Splits the last axis, which runs over the harmonics."""
    return np.split(values, np.arange(1, band_limit_of(values.shape[-1]) + 1) ** 2, axis=-1)
