"""Studies: named overrides of params.yaml, each run with several seeds, and one report."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from spherical.config import explained
from spherical.errors import SphericalError
from spherical.files import read_yaml, rounded, write_file, write_json
from spherical.report.record import write_record
from spherical.report.study import write_study
from spherical.tasks import Task
from spherical.workflows import paths
from spherical.workflows.cluster import Cluster
from spherical.workflows.memo import open_memo
from spherical.workflows.overrides import leaves, overridden
from spherical.workflows.results import as_records, model_figures, over_seeds, score_keys, task_of
from spherical.workflows.runner import execute_all
from spherical.workflows.scaffold import TEMPLATE
from spherical.workflows.study_file import Study
from spherical.workflows.study_script import Script
from spherical.workflows.variants import checked_variants, project_params

AUDITED = ["logit_error", "network_aliasing", "activation_aliasing", "other_aliasing"]
# For each ``RUN/MODEL``, its figures for each seed.
Results = dict[str, dict[int, dict[str, Any]]]


def run_study(name: str, jobs: int | None, address: str | None = None) -> Path:
    """Check every run, train what DVC's cache lacks, and return the report's path."""
    cluster = None if address is None else Cluster(address)
    params = project_params()
    path = _study_file(name)
    study = read_study(path, params)
    script = Script(path.with_name(f"{study.script}.py")) if study.script else None
    if script:
        script.make_data()
    outcomes = _outcomes(study, path, jobs, cluster)
    results: Results = {}
    for (key, seed), files in outcomes.items():
        for model, figures in model_figures(files).items():
            results.setdefault(f"{key}/{model}", {})[seed] = figures

    def save_checkpoint(row: str, target: Path) -> Path:
        """The first seed's, whichever did best."""
        key, model = row.split("/")
        files = outcomes[key, study.seeds_for(key)[0]]
        for source in paths.trained_files(model)[:2]:
            write_file(target.with_suffix(source.suffix), files[source.as_posix()])
        return target

    folder = paths.OUTPUT / "studies" / path.stem
    folder.mkdir(parents=True, exist_ok=True)
    for stem, row in study.keep.items():
        save_checkpoint(row, folder / f"{stem}.pt")
    findings = []
    if script:
        with tempfile.TemporaryDirectory() as scratch:
            saved = {row: save_checkpoint(row, Path(scratch, f"{row}.pt")) for row in results}
            findings = script.findings(saved, folder)
    task = task_of(next(iter(outcomes.values())))
    report_study(study, task, results, findings, folder)
    return folder / "report.md"


def _outcomes(
    study: Study, path: Path, jobs: int | None, cluster: Cluster | None
) -> dict[tuple[str, int], dict[str, bytes]]:
    """The files of each run and seed, in the study's order."""
    tasks = [(key, seed) for key in study.runs for seed in study.seeds_for(key)]
    overrides = [[study.runs[key], {"training": {"seed": seed}}] for key, seed in tasks]
    # One thread each, so that the figures do not depend on how many runs go at a time.
    variants = checked_variants(
        overrides, 1, ["audit"] if study.audited else [], remote=bool(cluster)
    )
    for (key, _), variant in zip(tasks, variants, strict=True):
        if variant.error or variant.idle:
            problem = variant.error or f"{variant.idle[0]} would have no effect"
            raise SphericalError(f"{path}: runs.{key}: {problem}")
    runs = {task: variant.run for task, variant in zip(tasks, variants, strict=True)}
    # DVC's cache has a finished run's models, but would audit them again.
    with open_memo() as memo:
        files = {task: memo.get(f"outcome {run.key}") for task, run in runs.items()}
        waiting = [task for task in tasks if files[task] is None]
        for index, outcome in execute_all([runs[t] for t in waiting], jobs, cluster, path.stem):
            key, seed = task = waiting[index]
            if outcome.error:
                raise SphericalError(f"{path}: runs.{key}, seed {seed}: {outcome.error}")
            files[task] = memo[f"outcome {runs[task].key}"] = outcome.files
    return files


def read_study(path: Path, params: dict[str, Any]) -> Study:
    with explained(str(path)):
        study = Study.model_validate(read_yaml(path))
    known = set()
    for key, overrides in study.runs.items():
        if "training.seed" in dict(leaves(overrides)):
            raise SphericalError(f"{path}: runs.{key}: use seeds or seeds_of, not training.seed")
        try:
            known |= {
                f"{key}/{model}" for model in overridden(params, overrides).get("models") or []
            }
        except SphericalError as error:
            raise SphericalError(f"{path}: runs.{key}: {error}") from None
    tasks = {run.get("task", params.get("task", "classification")) for run in study.runs.values()}
    if len(tasks) > 1 or (study.record and tasks != {"classification"}):
        raise SphericalError(f"{path}: its runs need one task, and for a record classification")
    if unknown := sorted((study.named_models() - known) | (set(study.seeds_of) - set(study.runs))):
        raise SphericalError(f"{path} names {unknown[0]}, which none of its runs trains")
    for contrast in study.contrasts:
        seeds = [study.seeds_for(end.split("/")[0]) for end in (contrast.present, contrast.removed)]
        if any(own != study.seeds for own in seeds):
            raise SphericalError(f"{path}: a contrast needs every seed, but seeds_of names its run")
    return study


def report_study(
    study: Study, task: Task, results: Results, findings: list[dict[str, Any]], folder: Path
) -> None:
    if findings:
        write_json(folder / "findings.json", rounded(findings))
    else:
        (folder / "findings.json").unlink(missing_ok=True)
    if study.record:
        write_record(study.model_dump(), results, findings, folder)
        return
    table = pd.DataFrame(
        figures | {"row": row, "seed": seed}
        for row in dict.fromkeys([*study.labels, *results])
        for seed, figures in results[row].items()
    )
    shown = [
        *score_keys(task),
        *table.filter(regex="_r2$"),
        "gap",
        "training_seconds",
        *(AUDITED if study.audited else []),
    ]
    means = over_seeds(table, task, ["row"], shown)
    rows = dict(zip(means.index, as_records(means), strict=True))
    for row, summary in rows.items():
        summary["seeds"] = {s: {k: own[k] for k in shown} for s, own in results[row].items()}
    gaps = table.pivot(index="seed", columns="row", values="gap")
    differences = pd.DataFrame([gaps[c.present] - gaps[c.removed] for c in study.contrasts])
    effects = pd.DataFrame({"gap": differences.mean(axis=1), "gap_std": differences.std(axis=1)})
    margins = stdtrit(len(study.seeds) - 1, 0.975) * differences.sem(axis=1)
    effects["resolved"] = effects["gap"].abs() > margins
    contrasts = [
        contrast.model_dump() | effect
        for contrast, effect in zip(study.contrasts, as_records(effects), strict=True)
    ]
    write_study(study.model_dump(), task, rows, contrasts, findings, folder)


def _study_file(name: str) -> Path:
    """The project's own, or else one that comes with the library."""
    files = [*sorted(TEMPLATE.glob("studies/*.yaml")), *sorted(Path("studies").glob("*.yaml"))]
    available = {path.stem: path for path in files}
    if Path(name).stem not in available:
        raise SphericalError(f"there is no study {name} in studies/; choose from {[*available]}")
    return available[Path(name).stem]
