"""The one training loop."""

import time
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from spherical.data.sources import Sources
from spherical.errors import SphericalError
from spherical.models.answers import answers
from spherical.models.network import Network
from spherical.training.adamw import AdamW
from spherical.training.batches import Batches
from spherical.training.progress import ProgressFile
from spherical.training.resources import sharing_threads
from spherical.training.settings import TrainingSettings
from spherical.training.soap import Soap
from spherical.training.standardising import StandardisingHead

OPTIMISERS: dict[str, type[Soap | AdamW]] = {"soap": Soap, "adamw": AdamW}
CLOCKS = {"seconds": time.perf_counter, "cpu_seconds": time.process_time}
WARM_UP = 0.05
STATISTICS_BATCHES = 24
# A mean loss this many times that of guessing counts as divergence.
DIVERGED = 20

Examples = tuple[Sources, np.ndarray]


class Training:
    """Changes ``model`` in place. Whenever `run` ends, it holds the last finished epoch."""

    def __init__(
        self, model: Network, examples: Examples, settings: TrainingSettings, label: str
    ) -> None:
        self.model, self.settings, self.label = model, settings, label
        self.batches = Batches(model, *examples, settings)
        self.head: nn.Module = model.head
        if isinstance(model.head, nn.Linear):
            self.head = StandardisingHead(model.head, logits=model.units is None)
            if not model.head_is_untrained:
                self.head.unfold(self._features(final=True))
        parameters = [*model.body.parameters(), *self.head.parameters()]
        self.optimiser = OPTIMISERS[settings.optimiser](parameters, settings.weight_decay)
        self.generator = np.random.default_rng(settings.seed)
        self.history: list[dict[str, float]] = []

    def run(self, validation: Examples | None, file: ProgressFile | None) -> list[dict[str, float]]:
        with sharing_threads(self.model, self.settings.batch_size):
            return self._run(validation, file)

    def _run(
        self, validation: Examples | None, file: ProgressFile | None
    ) -> list[dict[str, float]]:
        model, epochs, steps = self.model, self.settings.epochs, len(self.batches)
        if file and (state := file.read(model.vertices.device)):
            self._restore(state)
        before = self.history[-1] if self.history else {}
        starts = {key: clock() - before.get(key, 0) for key, clock in CLOCKS.items()}
        whole, done = deepcopy(model.state_dict()), len(self.history)
        bar = tqdm(
            total=epochs * steps, initial=done * steps, desc=self.label, unit="step", disable=None
        )
        try:
            for epoch in range(done + 1, epochs + 1):
                record = {"loss": self._epoch(epoch, bar)}
                if validation:
                    score = model.task.scored(
                        validation[1], answers(model, validation[0], None, validation[1])
                    )
                    record[f"validation_{model.task.score}"] = score
                bar.set_postfix(record)
                times = {key: round(clock() - starts[key], 1) for key, clock in CLOCKS.items()}
                self.history.append({"epoch": epoch, **record, **times})
                whole = deepcopy(model.state_dict())
                if file:
                    file.write(self._state())
        finally:
            bar.close()
            model.load_state_dict(whole)
            model.zero_grad()
        if file:
            file.path.unlink()
        return self.history

    def _epoch(self, epoch: int, bar: tqdm) -> float:
        model, settings, task = self.model, self.settings, self.model.task
        count, total = len(self.batches), model.vertices.new_zeros(())
        steps, limit = settings.epochs * count, DIVERGED * task.guessing_loss * count
        model.train().zero_grad()
        stream = self.batches.epoch(self.generator)
        for step, (field, targets) in enumerate(stream, (epoch - 1) * count):
            loss = task.head_loss(
                self.head, model.features(field), targets, settings.label_smoothing
            )
            loss.backward()
            total += loss.detach()
            # Another device is asked only after the epoch, so that no step waits for its answer.
            if total.is_cpu and not total.item() < limit:
                break
            schedule = min((step + 1) / steps / WARM_UP, (1 - step / steps) / (1 - WARM_UP), 1)
            self.optimiser.step(settings.learning_rate * schedule)
            bar.update()
        if not total.item() < limit:
            raise self._diverged(epoch)
        if isinstance(self.head, StandardisingHead):
            self.head.fold_into(model.head, self._features(final=epoch == settings.epochs))
        if not all(parameter.isfinite().all() for parameter in model.parameters()):
            raise self._diverged(epoch)
        return total.item() / count

    @torch.no_grad()
    def _features(self, final: bool) -> Tensor:
        """Of the same inputs every time, so that weights which stay put give the same model."""
        generator = np.random.default_rng([self.settings.seed, 1])
        # A sample's error in the mean would be a bias in every number that a regression gives.
        limit = None if final and self.model.units is not None else STATISTICS_BATCHES
        model, sample = self.model.eval(), self.batches.epoch(generator, limit)
        return torch.cat([model.features(field) for field, _ in sample])

    def _state(self) -> dict[str, Any]:
        return {
            "model": self.model.state_dict(),
            "head": self.head.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "generator": self.generator.bit_generator.state,
            "torch_generator": torch.get_rng_state(),
            "history": self.history,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.head.load_state_dict(state["head"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.generator.bit_generator.state = state["generator"]
        torch.set_rng_state(state["torch_generator"].cpu())
        self.history = state["history"]

    def _diverged(self, epoch: int) -> SphericalError:
        return SphericalError(
            f"{self.label}: the loss diverged in epoch {epoch}; "
            f"lower learning_rate (now {self.settings.learning_rate:g})"
        )
