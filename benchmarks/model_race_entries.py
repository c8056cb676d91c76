"""Who races on what: each model's first recipe, and the ladders of changes that its tuning climbs.

A recipe has training settings, a model's options, and whether it trains on ``rotated`` scenes.
"""

from dataclasses import dataclass
from typing import Any

Recipe = dict[str, Any]
Ladder = list[Recipe]

# CPU seconds for a trial of the first round, for one of the second, and for the final run.
SECONDS = {"band_21": (2, 5, 50), "band_63": (0, 5, 50), "segmentation": (4, 10, 50)}
# A task that has no first round starts from another's winner.
FOLLOWS = {"band_63": "band_21"}
SCENES = {"train": 12_000, "validation": 128, "test": 512}


@dataclass(frozen=True)
class Entry:
    first: Recipe
    """It lies on a rung of each ladder."""
    sizes: list[Ladder]
    """For both rounds."""
    knobs: list[Ladder]
    """For the first round alone."""


def ladder(key: str, *values: Any) -> Ladder:
    return [{key: value} for value in values]


TRAINING = {"optimiser": "soap", "learning_rate": 0.02, "batch_size": 4}
RATES = ladder("learning_rate", *(0.02 * 2.0**power for power in range(-8, 9)))
BATCHES = ladder("batch_size", 2, 4, 8, 16, 32)

_WIDTHS = ladder("embed_dim", 4, 8, 12, 16, 24, 32, 48, 64)
_LAYERS = ladder("num_layers", 1, 2, 3, 4, 6, 8)
_NORMS = ladder("normalization_layer", "instance_norm", "none")
_HIDDEN = ladder("mlp_ratio", 0.5, 1, 2, 4, 8)
_ACTIVATIONS = ladder("activation_function", "relu", "gelu")
_BIASES = ladder("bias", True, False)
_POSITIONS = ladder("pos_embed", "learnable lat", "none")
_SCALES = ladder("scale_factor", 1, 2, 3, 4, 6, 8)
# The degrees up to 21, which the data has, or all 31 of the grid.
_DEGREES = ladder("hard_thresholding_fraction", 22 / 32, 1.0)
_BASES = ladder("filter_basis_type", "morlet", "piecewise linear")
_ENCODERS = ladder("encoder_kernel_shape", [1, 1], [3, 3])
_GLOBAL_BLOCKS = ladder("sfno_block_frequency", 1, 2)

_SFNO = {
    "embed_dim": 16,
    "num_layers": 2,
    "normalization_layer": "none",
    "mlp_ratio": 2,
    "activation_function": "gelu",
    "bias": False,
    "pos_embed": "none",
}
# This basis takes a fraction of the time of the networks' default, which is "morlet".
_LOCAL = {"filter_basis_type": "piecewise linear"}
_LSNO = _SFNO | _LOCAL | {"encoder_kernel_shape": [3, 3], "sfno_block_frequency": 2}
_NO_DROPOUT = {"drop_conv_rate": 0.0, "drop_path_rate": 0.0, "drop_dense_rate": 0.0}
_UNET = (
    _NO_DROPOUT
    | _LOCAL
    | {"embed_dims": [8, 16, 32], "depths": [1, 1, 1], "kernel_shape": [3, 3], "scale_factor": 2}
    | {"activation_function": "gelu", "transform_skip": False}
    | {"downsampling_mode": "bilinear", "upsampling_mode": "bilinear"}
)
_UNET_WIDTHS = ladder("embed_dims", *([size, 2 * size, 4 * size] for size in (2, 4, 8, 16, 32)))
_UNET_DEPTHS = ladder("depths", [1, 1, 1], [1, 2, 2], [2, 2, 2])
_UNET_KNOBS = [
    _BASES,
    ladder("kernel_shape", [3, 3], [5, 4]),
    ladder("upsampling_mode", "conv", "bilinear"),
    ladder("downsampling_mode", "conv", "bilinear"),
    _UNET_DEPTHS,
    _ACTIVATIONS,
    ladder("transform_skip", True, False),
]

_FLOW = {"scale_factor": 1, "hard_thresholding_fraction": 22 / 32}
_BLOCKS = ladder("blocks", 1, 2, 3, 4, 5, 6)
_SPIN_WIDTHS = [
    [width * quarters // 4 for width in (8, 12, 14, 16, 16, 16, 16)] for quarters in (1, 2, 4, 6)
]
_DIGITS = {"rotated": True, "scale_factor": 3, "num_layers": 3}

# The first of each task's entries is ours, and starts from its architecture's defaults.
ENTRIES: dict[str, dict[str, Entry]] = {
    "band_21": {
        "operator": Entry(
            {"axis": True, "dim": 12, "blocks": 4, "width": 4, "odd_channels": None},
            [_BLOCKS],
            [
                ladder("odd_channels", [1], None),
                ladder("dim", 6, 9, 12, 16, 24),
                ladder("width", 1, 2, 4, 8, 16),
            ],
        ),
        "SFNO": Entry(
            _SFNO | _FLOW,
            [_WIDTHS, _LAYERS],
            [_HIDDEN, _NORMS, _POSITIONS, _ACTIVATIONS, _BIASES],
        ),
        "LSNO": Entry(
            _LSNO | _FLOW | {"upsample_sht": True},
            [_WIDTHS, _LAYERS],
            [_ENCODERS, _GLOBAL_BLOCKS, _BASES, _NORMS, _ACTIVATIONS],
        ),
        "U-Net": Entry(_UNET, [_UNET_WIDTHS], [ladder("scale_factor", 1, 2), *_UNET_KNOBS]),
    },
    "band_63": {
        "operator": Entry({"inner_band": 21}, [ladder("inner_band", 21, 32, 42, 63), _BLOCKS], []),
        "SFNO": Entry({}, [_DEGREES, _LAYERS], []),
        "LSNO": Entry({}, [_DEGREES, _LAYERS], []),
        "U-Net": Entry({}, [_UNET_WIDTHS, _UNET_DEPTHS], []),
    },
    "segmentation": {
        "spin": Entry(
            {
                "bands": [12, 12, 10, 8, 6, 5, 4, 3],
                "widths": [8, 12, 14, 16, 16, 16, 16],
                "spin": 1,
                "features": 48,
            },
            [ladder("widths", *_SPIN_WIDTHS)],
            [
                ladder("features", 6, 12, 24, 48, 96),
                ladder(
                    "bands",
                    [8, 8, 7, 6, 5, 4, 3, 2],
                    [12, 12, 10, 8, 6, 5, 4, 3],
                    [18, 16, 14, 12, 10, 8, 7, 6],
                    [24, 21, 18, 16, 14, 12, 10, 9],
                ),
                ladder("spin", 0, 1, 2, 3),
            ],
        ),
        "SFNO": Entry(
            _SFNO | _DIGITS,
            [_WIDTHS, _LAYERS],
            [_NORMS, _SCALES, _HIDDEN, _ACTIVATIONS, _BIASES],
        ),
        "LSNO": Entry(
            _LSNO | _DIGITS,
            [_WIDTHS],
            [_ENCODERS, _NORMS, _GLOBAL_BLOCKS, _BASES, _SCALES, _LAYERS, _ACTIVATIONS],
        ),
        "U-Net": Entry(_UNET | {"rotated": True}, [_UNET_WIDTHS], _UNET_KNOBS),
    },
}
