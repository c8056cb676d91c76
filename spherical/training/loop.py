"""The one training loop."""

import math
import time
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from spherical.analysis.predictions import predict_sources
from spherical.data.distortion import distort
from spherical.data.projection import CHUNK_VALUES
from spherical.data.splits import Split
from spherical.errors import SphericalError
from spherical.geometry.rotations import random_rotations
from spherical.models.classifier import Classifier
from spherical.training.resources import keep_freed_memory, require_device
from spherical.training.settings import TrainingSettings
from spherical.training.soap import Soap

WARM_UP = 0.05
STATISTICS_BATCHES = 24
# A mean loss this many times that of guessing counts as divergence.
DIVERGED = 20


def train(
    model: Classifier,
    training: Split,
    validation: Split,
    settings: TrainingSettings,
    label: str = "training",
) -> list[dict[str, float]]:
    """Fit ``model`` in place, leave it on the CPU, and return one record for each epoch.

    A record's ``seconds`` count from the start of training.
    """
    start = time.perf_counter()
    device = require_device(settings.device)
    require_flat_sources(model, settings)
    keep_freed_memory()
    generator = np.random.default_rng(settings.seed)
    batch_size = min(settings.batch_size, len(training.labels))
    steps_per_epoch = len(training.labels) // batch_size
    steps = settings.epochs * steps_per_epoch
    head = model.head
    standardise = nn.BatchNorm1d(
        head.in_features, affine=False, momentum=None, dtype=head.weight.dtype
    )
    model.body.add_module("standardise", standardise)
    optimiser = Soap(model.to(device).parameters(), settings.weight_decay)
    history = []
    with tqdm(total=steps, desc=label, unit="step", disable=None) as progress:
        for epoch in range(1, settings.epochs + 1):
            model.train()
            total_loss = 0.0
            for signals, labels in _batches(model, training, batch_size, settings, generator):
                loss = functional.cross_entropy(
                    model(signals.to(device)),
                    labels.to(device),
                    label_smoothing=settings.label_smoothing,
                )
                loss.backward()
                total_loss += loss.item()
                if not total_loss < DIVERGED * math.log(head.out_features) * steps_per_epoch:
                    raise _diverged(label, epoch, settings)
                done = optimiser.steps / steps
                schedule = min((done + 1 / steps) / WARM_UP, (1 - done) / (1 - WARM_UP), 1)
                optimiser.step(settings.learning_rate * schedule)
                progress.update()
            # Running statistics lag behind the weights, badly so on a small data set.
            standardise.reset_running_stats()
            batches = _batches(model, training, batch_size, settings, generator)
            with torch.no_grad():
                for signals, _ in islice(batches, STATISTICS_BATCHES):
                    model(signals.to(device))
            correct = predict_sources(model.eval(), validation.sources) == validation.labels
            record = {"loss": total_loss / steps_per_epoch, "validation_acc": float(correct.mean())}
            seconds = round(time.perf_counter() - start, 1)
            history.append({"epoch": epoch, **record, "seconds": seconds})
            progress.set_postfix(record)
    delattr(model.body, "standardise")
    _fold_into(head, standardise)
    if not all(parameter.isfinite().all() for parameter in model.cpu().parameters()):
        raise _diverged(label, settings.epochs, settings)
    return history


def require_flat_sources(model: Classifier, settings: TrainingSettings) -> None:
    projection = model.config.projection
    if settings.distortion and (
        projection.sampling != "point" or projection.map == "equirectangular"
    ):
        raise SphericalError("distortion needs flat images, and the projection's sampling: point")


def _batches(
    model: Classifier,
    split: Split,
    batch_size: int,
    settings: TrainingSettings,
    generator: np.random.Generator,
) -> Iterator[tuple[Tensor, Tensor]]:
    """One shuffled epoch of whole batches, sampled many batches at a time."""
    order = generator.permutation(len(split.labels))
    order = order[: len(order) // batch_size * batch_size]
    step = batch_size * max(1, CHUNK_VALUES // (batch_size * len(model.vertices)))
    for start in range(0, len(order), step):
        chosen = order[start : start + step]
        rotations = random_rotations(len(chosen), generator) if settings.rotate else None
        sources = torch.from_numpy(split.sources[chosen])
        if settings.distortion:
            sources = distort(sources, settings.distortion, generator)
        signals = model.projection.sample(sources, rotations)
        labels = torch.from_numpy(split.labels[chosen])
        yield from zip(signals.split(batch_size), labels.split(batch_size), strict=True)


@torch.no_grad()
def _fold_into(head: nn.Linear, standardise: nn.BatchNorm1d) -> None:
    """Move the features' statistics into the head, so that parameters are all there is to save."""
    assert standardise.running_mean is not None and standardise.running_var is not None
    # What all classes share is invisible to the loss, so it drifts; left in, it costs precision.
    for parameter in head.parameters():
        parameter.sub_(parameter.mean(dim=0))
    head.weight.div_((standardise.running_var + standardise.eps).sqrt())
    head.bias.sub_(head.weight @ standardise.running_mean)


def _diverged(label: str, epoch: int, settings: TrainingSettings) -> SphericalError:
    return SphericalError(
        f"{label}: the loss diverged in epoch {epoch}; "
        f"lower learning_rate (now {settings.learning_rate:g})"
    )
