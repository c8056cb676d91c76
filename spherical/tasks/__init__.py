"""What a model is asked for. A task has its targets, head, loss, metrics and baseline.

Importing a task does not import torch, so that figures can be summed up without it.
"""

from spherical.tasks.classification import Classification
from spherical.tasks.field import FieldTask
from spherical.tasks.regression import Regression
from spherical.tasks.segmentation import Segmentation
from spherical.tasks.task import Task

TASKS: dict[str, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "segmentation": Segmentation,
    "field": FieldTask,
}

__all__ = ["TASKS", "Task"]
