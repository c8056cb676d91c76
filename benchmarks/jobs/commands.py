"""Commands, from the start of their process to its end."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

import spherical
from benchmarks.jobs.reading import pixels
from spherical.analysis.latency import time_interleaved

ROUNDS = 3


def command_seconds(folder: Path) -> dict[str, float]:
    """Each one's best time, in rounds in which they take turns."""
    images, checkpoint = pixels(1000, 28, 28), folder / "exact.pt"
    files = [folder / f"{index}.png" for index in range(len(images))]
    for path, image in zip(files, images, strict=True):
        Image.fromarray(image).save(path)
    digits: dict[str, Any] = {"image_shape": [28, 28], "input_mean": 0.1, "input_std": 0.3}
    spherical.save(spherical.make_model("exact", mnist_style=True, **digits), checkpoint)
    predict: list[str | Path] = ["-m", "spherical", "predict", checkpoint]
    commands: dict[str, list[str | Path]] = {
        'python -c "import torch"': ["-c", "import torch"],
        "spherical --help": ["-m", "spherical", "--help"],
        "spherical predict exact.pt 0.png": [*predict, files[0]],
        "spherical predict exact.pt {0..999}.png": [*predict, *files],
    }
    calls = {
        name: partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)
        for name, words in commands.items()
    }
    times = time_interleaved(calls, ROUNDS, 1, warm_up=0)
    return {name: float(min(milliseconds)) / 1000 for name, milliseconds in times.items()}
