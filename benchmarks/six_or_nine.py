"""How often a 6 and a half-turned 9 can be confused by shape alone, with no sphere involved.

Ordinary CNNs get the exact pixels, and only this one choice to make. A rotation-invariant model
of the bilinear protocol is told less, so it can hardly be expected to make far fewer mistakes.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from spherical.data.projection_settings import ProjectionSettings
from spherical.data.readers.formats import read_examples
from spherical.data.readers.request import Request
from spherical.data.settings import DataSettings
from spherical.data.splits import Splitter
from spherical.files import rounded, write_json
from spherical.tasks.accuracy import wilson_interval

RESULT = Path("output/studies/record/six_or_nine.json")
SEEDS, EPOCHS, BATCH_SIZE = (0, 1, 2), 24, 64
CHANNELS_AND_STRIDES = [(32, 1), (32, 1), (64, 2), (64, 1), (64, 2), (64, 1), (128, 2)]


def all_as_sixes(pixels: np.ndarray, labels: np.ndarray) -> tuple[Tensor, Tensor]:
    """The 6s and the half-turned 9s, as ``(n, 1, 29, 29)``, and which of them were 9s."""
    chosen = np.isin(labels, (6, 9))
    # MNIST puts the centre of mass on pixel 14, which is also the protocol's pole. A turn about
    # the image's middle, 13.5, would shift every 9 by a pixel and so give it away.
    images = functional.pad(torch.from_numpy(pixels[chosen])[:, None] / 255, (0, 1, 0, 1))
    nines = torch.from_numpy(labels[chosen] == 9)
    images[nines] = images[nines].flip(-2, -1)
    return images, nines.long()


def trained_network(images: Tensor, labels: Tensor, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    network, width = nn.Sequential(), 1
    for channels, stride in CHANNELS_AND_STRIDES:
        convolution = nn.Conv2d(width, channels, 3, stride, padding=1, bias=False)
        network.extend([convolution, nn.BatchNorm2d(channels), nn.ReLU()])
        width = channels
    network.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 2)])
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    steps = len(labels) // BATCH_SIZE
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, EPOCHS * steps)
    for _ in trange(EPOCHS, desc=f"seed {seed}", disable=None):
        for batch in torch.randperm(len(labels)).split(BATCH_SIZE)[:steps]:
            shifted = images[batch].roll(torch.randint(-1, 2, (2,)).tolist(), (-2, -1))
            with torch.autocast("cpu", torch.bfloat16):
                loss = functional.cross_entropy(
                    network(shifted), labels[batch], label_smoothing=0.05
                )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    return network.eval()


@torch.no_grad()
def mistakes(networks: list[nn.Module], images: Tensor, labels: Tensor) -> dict[str, object]:
    chances = torch.stack([network(images).softmax(dim=1) for network in networks])
    together = int((chances.mean(dim=0).argmax(dim=1) != labels).sum())
    interval = wilson_interval(together / len(labels), len(labels))
    return {
        "digits": len(labels),
        "mistakes_of_each": (chances.argmax(dim=2) != labels).sum(dim=1).tolist(),
        "mistakes_together": together,
        "interval": [end * len(labels) for end in interval],
    }


def mnist_splits() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """All ten digits, divided as the pipeline divides them."""
    settings = DataSettings(path="data/mnist")
    splitter = Splitter(settings)
    digits = splitter.limited(read_examples(Request(settings, ProjectionSettings())))
    rows = splitter.divide(digits, originals=np.arange(len(digits))).rows
    pixels, labels = digits.inputs[:][..., 0], np.asarray(digits.targets)
    return {name: (pixels[some], labels[some]) for name, some in rows.items()}


def main() -> None:
    torch.set_num_threads(1)
    splits = mnist_splits()
    networks = [trained_network(*all_as_sixes(*splits["train"]), seed) for seed in SEEDS]
    held_out = ("validation", "test")
    found = {name: mistakes(networks, *all_as_sixes(*splits[name])) for name in held_out}
    write_json(RESULT, rounded(found))


if __name__ == "__main__":
    main()
