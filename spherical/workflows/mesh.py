"""The mesh's file."""

import numpy as np

from spherical.errors import SphericalError
from spherical.files import write_arrays
from spherical.geometry.icosphere import Icosphere, icosphere
from spherical.workflows import paths


def write_mesh(mesh: Icosphere) -> None:
    arrays = {"vertices": mesh.points, "faces": mesh.faces, "weights": mesh.weights}
    rings = {"ring1": mesh.ring(1), "ring2": mesh.ring(2)}
    write_arrays(paths.ICOSPHERE, arrays | rings | {"rank": np.array(mesh.rank)})


def read_mesh() -> Icosphere:
    with np.load(paths.ICOSPHERE) as file:
        rebuilt = icosphere(rank := int(file["rank"]))
        mesh = Icosphere(rebuilt.name, file["vertices"], file["weights"], file["faces"], rank)
    if not mesh.matches(rebuilt):
        raise SphericalError(
            f"{paths.ICOSPHERE} is not the {rebuilt.name}, so no checkpoint could rebuild it; "
            "name any other grid in projection.grid"
        )
    return mesh
