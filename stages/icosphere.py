"""Write the mesh: vertices, faces, area weights, and the pairs within one and two rings."""

from spherical.geometry.icosphere import icosphere
from spherical.workflows.mesh import write_mesh
from spherical.workflows.stamps import run_stage


def main(rank: int) -> None:
    write_mesh(icosphere(rank))


if __name__ == "__main__":
    run_stage("icosphere", main)
