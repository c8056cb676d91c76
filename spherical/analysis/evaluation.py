"""A trained model's accuracy on a data set's own test set, outside the pipeline."""

from typing import Any

import numpy as np

from spherical.analysis.accuracy import accuracy_summary, confusion_matrix
from spherical.analysis.predictions import predict_sources
from spherical.data.dataset import read_data
from spherical.data.settings import DataSettings
from spherical.errors import SphericalError
from spherical.geometry.rotations import random_rotations
from spherical.models.classifier import Classifier


def evaluate(model: Classifier, path: str, seeds: list[int]) -> dict[str, Any]:
    """The pipeline's figures, on the test inputs whose labels are the model's class names."""
    config = model.config
    settings = DataSettings(path=path, mnist_style=config.mnist_style)
    test = read_data(settings, config.projection).test
    if test is None:
        raise SphericalError(f"{path} has no test set of its own; `dvc repro` would split one off")
    names = test.labels.astype(str)
    if absent := [name for name in model.class_names if name not in names]:
        raise SphericalError(f"the test set in {path} has no label {absent[0]!r}, a model's class")
    shape = [*test.sources.shape[1:3]]
    if config.image_shape not in (None, shape):
        raise SphericalError(f"{path} has images of shape {shape}, not {config.image_shape}")
    kept = np.isin(names, model.class_names)
    index_of = {name: index for index, name in enumerate(model.class_names)}
    labels = np.array([index_of[name] for name in names[kept]])
    sources = model.projection.encode(test.sources[kept]).numpy()
    sets = (random_rotations(len(labels), seed) for seed in seeds)
    turned = np.stack([predict_sources(model, sources, rotations) for rotations in sets])
    summary = accuracy_summary(labels, predict_sources(model, sources), turned)
    confusions = confusion_matrix(labels, turned, config.classes)
    counts = {"params": model.parameter_count(), "images": len(labels)}
    return counts | summary | {"rotated_confusions": confusions}
