"""Check every setting before any work, and write a stamp for each stage and model."""

from spherical.errors import exit_on_error
from spherical.workflows.params import read_params
from spherical.workflows.plan import write_plan

if __name__ == "__main__":
    with exit_on_error():
        write_plan(read_params())
