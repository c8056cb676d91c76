"""The work of the `project` stage."""

from contextlib import chdir
from typing import Any

from spherical.config import explained
from spherical.data.dataset import project_data
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.settings import DataSettings
from spherical.data.summary import describe
from spherical.files import read_json, read_yaml
from spherical.geometry.icosphere import Icosphere
from spherical.tasks import TASKS
from spherical.workflows import paths
from spherical.workflows.contents import data_digest
from spherical.workflows.memo import open_memo
from spherical.workflows.stamps import changed_since_plan


def write_signals(task: str, projection: dict[str, Any], mesh: Icosphere) -> str:
    """Write the store, and say in words what was read."""
    # Not from the stamp, which holds no path.
    with explained("params.yaml: data"):
        data = DataSettings.model_validate(read_yaml(paths.PARAMS)["data"])
    stamp, folder = read_json(paths.stamp("project")), paths.SIGNALS.absolute()
    with open_memo() as memo:
        now = data_digest(data, memo), data.model_dump(mode="json")["class_names"]
    if now != (stamp["data"], stamp["class_names"]):
        raise changed_since_plan("the data")
    with chdir(paths.workspace()):
        summary = project_data(data, ProjectionSettings(**projection), mesh, folder, TASKS[task])
    return describe(summary, read_json(folder / "config.json").get("class_names"))
