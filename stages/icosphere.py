"""Write the mesh: vertices, faces, area weights, and the pairs within one and two rings."""

from spherical.errors import exit_on_error
from spherical.files import write_arrays
from spherical.geometry.icosphere import icosphere
from stages import paths
from stages.params import read_params


def main() -> None:
    mesh = icosphere(read_params().rank)
    arrays = {"vertices": mesh.points, "faces": mesh.faces, "weights": mesh.weights}
    write_arrays(paths.ICOSPHERE, arrays | {"ring1": mesh.ring(1), "ring2": mesh.ring(2)})


if __name__ == "__main__":
    with exit_on_error():
        main()
