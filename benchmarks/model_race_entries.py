"""Who races on what: each model's first recipe, and the changes that its tuning tries in turn.

A recipe has training settings, a model's options, and whether it trains on ``rotated`` scenes.
"""

from typing import Any

Recipe = dict[str, Any]
Entry = tuple[Recipe, list[Recipe]]

TRIAL_SECONDS, FINAL_SECONDS = 4, 45
SCENES = {"train": 12_000, "validation": 128, "test": 512}

_TRAINING = {"optimiser": "soap", "learning_rate": 0.01, "batch_size": 2}
_ADAMW = {"optimiser": "adamw", "learning_rate": 0.005}
_RATES = [_ADAMW, {"optimiser": "soap", "learning_rate": 0.03}]
_NO_DROPOUT = {"drop_conv_rate": 0.0, "drop_path_rate": 0.0, "drop_dense_rate": 0.0}

# Without downsampling, and with the degrees up to 21 of the grid's 31.
_FLOW = {"scale_factor": 1, "hard_thresholding_fraction": 22 / 32, "embed_dim": 16, "num_layers": 4}
_EVERY_DEGREE = {"hard_thresholding_fraction": 1.0}
_WATER_PEERS: dict[str, Entry] = {
    "SFNO": (
        _TRAINING | _FLOW,
        [*_RATES, {"embed_dim": 24}, {"num_layers": 2}],
    ),
    "LSNO": (
        _TRAINING | _FLOW | {"upsample_sht": True},
        [*_RATES, {"num_layers": 2}, {"embed_dim": 8}],
    ),
    "U-Net": (
        _TRAINING | _NO_DROPOUT | {"embed_dims": [8, 16, 32], "depths": [1, 1, 1]},
        [*_RATES, {"embed_dims": [16, 24, 32]}, {"depths": [2, 2, 2]}],
    ),
}
_OPERATOR = _TRAINING | {"batch_size": 4, "axis": True, "features": 3, "dim": 12, "blocks": 4}

_SCENES = _TRAINING | {"weight_decay": 0.02, "label_smoothing": 0.05}
_TURNED = _SCENES | {"rotated": True}
_DIGITS = _TURNED | {"scale_factor": 2, "embed_dim": 16, "num_layers": 4}
_SPIN = {
    "band_limit": 24,
    "spin": 2,
    "widths": [4, 6, 7, 8, 8, 8, 8],
    "bands": [24, 17, 14, 12, 10, 8, 7, 7],
    "knots": 4,
    "features": 12,
    "oversampling": 0.7,
}
_NORMALISED = {"normalization_layer": "instance_norm"}

# The first of each task's entries is ours.
ENTRIES: dict[str, dict[str, Entry]] = {
    "band_21": {
        "operator": (_OPERATOR, [*_RATES, {"dim": 16}, {"blocks": 3}]),
        **_WATER_PEERS,
    },
    "band_63": {
        "operator": (
            _OPERATOR | {"inner_band": 40, "blocks": 2},
            [*_RATES, {"inner_band": 32}, {"blocks": 3}],
        ),
        **{
            name: (first, changes if name == "U-Net" else [*changes, _EVERY_DEGREE])
            for name, (first, changes) in _WATER_PEERS.items()
        },
    },
    "segmentation": {
        "spin": (
            _SCENES | _SPIN | {"batch_size": 8},
            [*_RATES, {"oversampling": 0.6}, {"widths": [4, 5, 6, 6, 6, 6, 6]}],
        ),
        "SFNO": (
            _DIGITS,
            [*_RATES, _NORMALISED, {"scale_factor": 3, "embed_dim": 24}],
        ),
        "LSNO": (
            _DIGITS,
            [*_RATES, _NORMALISED, {"scale_factor": 3, "embed_dim": 24}],
        ),
        "U-Net": (
            _TURNED | _NO_DROPOUT | {"embed_dims": [8, 16, 32], "depths": [1, 1, 1]},
            [*_RATES, {"embed_dims": [4, 16, 48]}, {"depths": [1, 2, 2]}],
        ),
    },
}
