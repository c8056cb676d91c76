"""Turn the recorded answers into scores, intervals and confusion matrices."""

from spherical.files import write_json
from spherical.workflows import paths
from spherical.workflows.scores import scores
from spherical.workflows.stamps import run_stage


def main(models: list[str], seeds: list[int]) -> None:
    for name, results in scores(models, seeds).items():
        write_json(paths.OUTPUT / f"{name}.json", results)


if __name__ == "__main__":
    run_stage("metrics", main)
