"""Record every model's answers on the test set, upright or under one seed's rotations."""

import sys

from spherical.workflows.answers import write_answers
from spherical.workflows.stamps import run_stage
from spherical.workflows.trained import trained_models


def main(seed: str, models: list[str], threads: int) -> None:
    write_answers(trained_models(models, threads), None if seed == "canonical" else int(seed))


if __name__ == "__main__":
    run_stage("evaluate", main, sys.argv[1])
