"""What a model is asked for. A task has its targets, its loss, its metrics and its baseline."""

from spherical.tasks.classification import Classification

Task = Classification
TASKS = {"classification": Classification}
