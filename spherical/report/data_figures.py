"""Pictures of the user's data, which stay private unless they say otherwise."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap

from spherical.data.projection_settings import ProjectionSettings
from spherical.geometry.frames import harmonic_frame
from spherical.geometry.grid import Grid
from spherical.geometry.grids import grid_from_spec
from spherical.geometry.harmonics import harmonics
from spherical.geometry.quadrature import gauss
from spherical.report.globe import draw
from spherical.report.plotting import picture, short
from spherical.report.results import Results

Samples = dict[str, dict[str, np.ndarray]]
MAX_CHANNELS, MAX_MAPS, MAX_ROWS = 3, 4, 6
# An image on fewer points than this is hard to read unless it is drawn from its harmonics.
FEW_POINTS, CANVAS_RINGS = 1000, 80


def examples(results: Results, path: Path) -> None:
    """A row of upright and a row of rotated inputs, for each of the first channels."""
    config, grid = results.config, grid_from_spec(results.config["grid"])
    projection = ProjectionSettings(**config["projection"])
    upright, rotated = (results.examples[kind] for kind in ("upright", "rotated"))
    count = len(upright) if projection.flat else min(len(upright), MAX_MAPS)
    layers = _input_layers(results)
    style: dict[str, Any] = {"graticule": True}
    centres: list[Any] = [(0, 0), (0, 0)]
    if projection.flat:
        style |= {"view": "disc", "cmap": "magma", "inside": projection.southern}
        pole = (-90, 180) if projection.southern else (90, -90)
        centres = [pole, pole if results.polar else "auto"]
        if projection.sampling != "point" and len(grid) < FEW_POINTS and not config["masked"]:
            # In NumPy, since `draw` would import torch for this.
            fit = harmonic_frame(grid, projection.band_limit).pseudo_inverse
            grid = gauss(CANVAS_RINGS)
            finer = harmonics(grid.points, projection.band_limit) @ fit
            upright, rotated = finer @ upright, finer @ rotated

    panel = (1.2, 1.3) if projection.flat else (2.8, 1.5)
    with picture(path, 2 * len(layers), count, panel) as axes:
        for rows, (name, channels) in zip(axes.reshape(-1, 2, count), layers, strict=True):
            values = np.stack([upright[:count], rotated[:count]])[..., channels].astype(float)
            colours = _colours(values)
            limits = _limits(colours, projection.flat and config["image_units"])
            for (row, column), axis in np.ndenumerate(rows):
                vectors = _arrows(values[row, column])
                options = {"centre": centres[row], "vectors": vectors, **style, **limits}
                image = draw(axis, colours[row, column], grid, **options)
            rows[0, 0].set_ylabel("upright")
            rows[1, 0].set_ylabel("rotated")
            if len(layers) > 1 or not projection.flat:
                axes[0, 0].figure.colorbar(image, ax=rows, label=name, shrink=0.8, pad=0.01)
        if results.task.name == "classification":
            for axis, label in zip(axes[0], results.examples["labels"], strict=False):
                axis.set_title(short(results.task.names[label]))


def predictions(results: Results, path: Path) -> None:
    """Maps of input, target, prediction and error, or else predicted against true values."""
    if results.task.name == "classification":
        return
    with np.load(results.predictions) as file:
        samples = {
            model: {key.split("/")[1]: file[key] for key in file if key.startswith(f"{model}/")}
            for model in results.training
        }
    (_maps if results.task.dense else _scatter)(results, samples, path)


def _scatter(results: Results, samples: Samples, path: Path) -> None:
    names = results.task.names[:MAX_CHANNELS]
    with picture(path, len(names), len(samples), (3.2, 3.0), sharex="row", sharey="row") as axes:
        for column, (model, sample) in zip(axes.T, samples.items(), strict=True):
            for target, (panel, name) in enumerate(zip(column, names, strict=True)):
                true, predicted = sample["targets"][:, target], sample["predictions"][:, target]
                panel.plot(true, predicted, ".", markersize=4, alpha=0.6)
                panel.plot(*[np.sort(true)] * 2, color="0.3", linewidth=1)
                panel.set(xlabel=f"true {short(name)}", ylabel="predicted")
            column[0].set_title(model)


def _maps(results: Results, samples: Samples, path: Path) -> None:
    """The first test example, with a row for each model and each of the first target channels."""
    task, grid = results.task, grid_from_spec(results.config["grid"])
    labelled = task.name == "segmentation"
    vectors = task.settings["target_vectors"]
    outputs = [("class", [0])] if labelled else _layers(task.names, vectors)
    outputs = outputs[: max(1, MAX_ROWS // len(samples))]
    inputs = _input_layers(results)
    with picture(path, len(samples) * len(outputs), 4, (3.0, 1.5)) as axes:
        rows = product(samples.items(), enumerate(outputs))
        for row, ((model, sample), (index, (name, channels))) in zip(axes, rows, strict=True):
            given_name, given = inputs[min(index, len(inputs) - 1)]
            _panel(row[0], sample["inputs"][0][:, given], grid, given_name)
            true, predicted = (
                sample[key][0].reshape(len(grid), -1)[:, channels].astype(float)
                for key in ("targets", "predictions")
            )
            if labelled:
                true[true < 0] = np.nan
                _label_maps(row[1:], true, predicted, grid, task.names)
            else:
                limits = _limits(_colours(true))
                _panel(row[1], true, grid, name, **limits)
                _panel(row[2], predicted, grid, name, **limits)
                _panel(row[3], predicted - true, grid, name)
            row[0].set_ylabel(short(model))
        for panel, title in zip(axes[0], ("input", "target", "prediction", "error"), strict=True):
            panel.set_title(title)


def _label_maps(
    panels: Any, true: np.ndarray, predicted: np.ndarray, grid: Grid, names: list[str]
) -> None:
    count = len(names)
    palette = colormaps["tab10" if count <= 10 else "turbo"]
    colours = palette(np.arange(count) if count <= 10 else np.linspace(0, 1, count))
    for panel, labels in zip(panels, (true, predicted), strict=False):
        bar = _panel(panel, labels, grid, cmap=ListedColormap(colours), vmin=-0.5, vmax=count - 0.5)
        if count <= 12:
            bar.set_ticks(range(count), labels=[short(name, 10) for name in names], fontsize=6)
    wrong = np.where(np.isnan(true), np.nan, true != predicted)
    bar = _panel(panels[2], wrong, grid, cmap=ListedColormap(["white", "crimson"]), vmin=0, vmax=1)
    bar.set_ticks([0.25, 0.75], labels=["right", "wrong"])


def _panel(panel: Any, values: np.ndarray, grid: Grid, label: str = "", **style: Any) -> Any:
    """Draw a scalar ``(points, 1)`` or a vector ``(points, 2)``, and return its colour bar."""
    image = draw(panel, _colours(values), grid, vectors=_arrows(values), **style)
    bar = panel.figure.colorbar(image, ax=panel, label=label, shrink=0.8, pad=0.02)
    bar.ax.tick_params(labelsize=7)
    return bar


def _colours(values: np.ndarray) -> np.ndarray:
    return values[..., 0] if _arrows(values) is None else np.linalg.norm(values, axis=-1)


def _arrows(values: np.ndarray) -> np.ndarray | None:
    return values if values.shape[-1] == 2 else None


def _input_layers(results: Results) -> list[tuple[str, list[int]]]:
    config = results.config
    names = config["channel_names"] or [f"channel {index}" for index in range(config["channels"])]
    return _layers(names, config["vectors"])


def _layers(names: list[str], vectors: list[list[int]]) -> list[tuple[str, list[int]]]:
    """The first channels by name, with each vector's two as one."""
    pairs = {min(pair): pair for pair in vectors}
    seconds = {max(pair) for pair in vectors}
    groups = [
        pairs.get(channel, [channel]) for channel in range(len(names)) if channel not in seconds
    ]
    return [(", ".join(short(names[c]) for c in group), group) for group in groups[:MAX_CHANNELS]]


def _limits(values: np.ndarray, image_units: bool = False) -> dict[str, float]:
    """One colour scale for all the panels."""
    known = values[~np.isnan(values)]
    if image_units or not len(known):
        return {"vmin": 0, "vmax": 1}
    low, high = np.quantile(known, [0.001, 0.999])
    return {"vmin": low, "vmax": high}
