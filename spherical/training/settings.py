"""The `training` section of the params."""

from typing import Literal

from pydantic import Field

from spherical.config import Settings


class TrainingSettings(Settings):
    """params.yaml explains each key."""

    optimiser: Literal["soap", "adamw"] = "soap"
    epochs: int = Field(7, ge=1, le=100_000)
    batch_size: int = Field(128, ge=2, le=2**20)
    learning_rate: float = Field(0.05, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    rotate: bool = False
    distortion: float = Field(0.0, ge=0, le=4)
    seed: int = Field(0, ge=0, lt=2**32)
    threads: int = Field(2, ge=1, le=1024)
    device: str = Field("cpu", pattern=r"^(cpu|mps|cuda(:\d+)?)$")
