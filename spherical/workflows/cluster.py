"""Handing runs to a Ray cluster. Ray places them, and repeats those of a node that dies."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from socket import gethostname
from tempfile import NamedTemporaryFile
from typing import Any

from tqdm import tqdm

from spherical.errors import SphericalError
from spherical.workflows import paths
from spherical.workflows.runs import Needs, Outcome, Outcomes, Run

# An entry of `ray.nodes()`.
Node = dict[str, Any]
Execute = Callable[[Run], Outcome]
NODE_ID = "ray.io/node-id"
# How often a run is started again after the loss of its node or its worker.
RETRIES = 3
WATCH_SECONDS = 5
# One try to connect, of about 10 s. Ray's own 20 tries take 14 minutes.
PATIENCE = {
    "RAY_gcs_server_port_wait_time_s": "1",
    "RAY_gcs_rpc_server_connect_timeout_s": "2",
    "RAY_py_gcs_connect_timeout_s": "6",
}


class Cluster:
    """Ray is imported, and the cluster contacted, only once there is something to run."""

    def __init__(self, address: str) -> None:
        if not re.fullmatch(r"auto|([\w.-]+|\[[\da-fA-F:]+\]):\d+", address):
            raise SphericalError("--ray takes the HOST:PORT that `ray start` printed, or auto")
        if not find_spec("ray"):
            raise SphericalError(
                '--ray needs Ray; in the project\'s clone, run: pip install ".[ray]"'
            )
        self.address = address

    def outcomes(self, execute: Execute, runs: dict[int, Run], jobs: int | None) -> Outcomes:
        """Runs are handed over in the order given, and at most ``jobs`` at a time."""
        with _connected(self.address), _marked(next(iter(runs.values()))) as marks:
            job = _Job(execute, marks)
            job.try_nodes([*runs.values()])
            unmet = job.unmet(runs.values())
            for index, run in runs.items():
                if run.needs in unmet:
                    yield index, Outcome({}, f"no usable node of the cluster has {run.needs}")
            yield from job.outcomes({i: r for i, r in runs.items() if r.needs not in unmet}, jobs)


class _Job:
    def __init__(self, execute: Execute, marks: list[str]) -> None:
        import ray

        self.execute, self.marks = execute, marks
        self.task = ray.remote(max_retries=RETRIES)(_on_node)
        self.left_out: list[str] = []

    def try_nodes(self, runs: list[Run]) -> None:
        """Each node first plans one run. A node that fails at once would else take them all."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        trials = []
        for node in self._nodes():
            if run := next((run for run in runs if _fits(run.needs, node)), None):
                there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
                trial = run._replace(key=f"{run.key}-{node['NodeID']}", targets=["plan"])
                trials.append((node, self._start(trial, num_cpus=0, scheduling_strategy=there)))
        for node, reference in trials:
            if error := _outcome(reference).error:
                _say(f"Leaving out the node {node['NodeManagerAddress']}, after a trial: {error}")
                self.left_out.append(node["NodeID"])

    def unmet(self, runs: Iterable[Run]) -> set[Needs]:
        """Ray would keep such a request waiting for ever."""
        nodes, wanted = self._nodes(), {run.needs for run in runs}
        return {needs for needs in wanted if not any(_fits(needs, node) for node in nodes)}

    def outcomes(self, runs: dict[int, Run], jobs: int | None) -> Outcomes:
        import ray

        usable = {NODE_ID: f"!in({','.join(self.left_out)})"} if self.left_out else None
        waiting = iter(runs.items())
        started: dict[Any, int] = {}
        announced: set[Needs] = set()
        while True:
            for index, run in islice(waiting, (jobs or len(runs)) - len(started)):
                asked = {"num_cpus": run.needs.cores, "num_gpus": run.needs.gpus}
                started[self._start(run, label_selector=usable, **asked)] = index
            if not started:
                return
            for ended in ray.wait([*started], timeout=WATCH_SECONDS)[0]:
                yield started.pop(ended), _outcome(ended)
            stranded = self.unmet(runs[index] for index in started.values())
            for needs in stranded - announced:
                _say(f"No node with {needs} is left. Waiting for one to join; Ctrl-C stops.")
            announced = stranded

    def _start(self, run: Run, **options: Any) -> Any:
        return self.task.options(**options).remote(self.execute, run, self.marks)

    def _nodes(self) -> list[Node]:
        import ray

        return [n for n in ray.nodes() if n["Alive"] and n["NodeID"] not in self.left_out]


@contextmanager
def _connected(address: str) -> Iterator[None]:
    # Ray reads these as it is imported.
    os.environ.update(added := {k: v for k, v in PATIENCE.items() if k not in os.environ})
    import ray

    try:
        ray.init(address, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise SphericalError(
            f"--ray {address}: {str(error).strip().rstrip('.')}. The cluster must be running, "
            "and this machine must have joined it with `ray start`"
        ) from None
    finally:
        for key in added:
            del os.environ[key]
    try:
        # Ray prints its news of a lost node, which would spoil `--json`.
        with redirect_stdout(sys.stderr):
            yield
    finally:
        # This ends the job, and so whatever it still has running.
        ray.shutdown()


@contextmanager
def _marked(run: Run) -> Iterator[list[str]]:
    """New files in the folders that nodes must share. A copy at the same path will lack them."""
    with ExitStack() as stack:
        marks = []
        for folder in Path(run.workspace, paths.PRIVATE), Path(run.cache):
            folder.mkdir(parents=True, exist_ok=True)
            marks.append(stack.enter_context(NamedTemporaryFile(dir=folder, prefix=".mark")).name)
        yield marks


def _on_node(execute: Execute, run: Run, marks: list[str]) -> Outcome:
    for mark, folder in zip(marks, (run.workspace, run.cache), strict=True):
        if not Path(mark).exists():
            return Outcome({}, f"on {gethostname()}: {folder} is not shared with {run.host}")
    files, error = execute(run)
    return Outcome(files, error and f"on {gethostname()}: {error}")


def _outcome(reference: Any) -> Outcome:
    import ray

    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        return Outcome({}, str(error).strip().splitlines()[-1])
    except ray.exceptions.RayError as error:
        return Outcome({}, str(error).strip().splitlines()[0])


def _fits(needs: Needs, node: Node) -> bool:
    has = node["Resources"]
    return has.get("CPU", 0) >= needs.cores and has.get("GPU", 0) >= needs.gpus


def _say(text: str) -> None:
    tqdm.write(text, sys.stderr)
