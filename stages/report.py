"""Render the report, its second page and the model card from the result files."""

from typing import Any

from spherical.report.run import write_report
from spherical.workflows import paths
from spherical.workflows.stamps import run_stage


def main(training: dict[str, Any], seeds: list[int], inputs: bool) -> None:
    write_report(paths.OUTPUT, paths.SIGNALS, training, seeds, inputs=inputs)


if __name__ == "__main__":
    run_stage("report", main)
