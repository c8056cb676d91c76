"""Export to ONNX."""

import logging
import os
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from spherical.analysis.probing import random_coefficients, relative_error, to_field
from spherical.data.values import SCALED_TYPES
from spherical.errors import SphericalError
from spherical.files import to_json, write_file
from spherical.models.modes import evaluating
from spherical.models.network import Network

TOLERANCE = 1e-4
# Rounding can tip a quantised sample by a whole level.
QUANTISED_TOLERANCE = 1e-2
# Rewriting a graph's patterns saves a tenth of its run, in a time that grows as its size squared.
REWRITTEN_NODES = 2000


def export_onnx(model: Network, path: str | os.PathLike[str], projection: bool = False) -> float:
    """Write a graph from ``signals`` to ``logits`` or ``values``, and return its relative error.

    With ``projection``, the graph takes ``images`` of the training images' shape and type
    instead. The batch size is free, and the metadata holds ``class_names`` and ``config`` as JSON.
    Nothing is written unless ONNX Runtime agrees with the model.
    """
    content = to_onnx(model, projection)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    errors = []
    for count in (1, 7):
        inputs = _images(model, count) if projection else _signals(model, count)
        (outputs,) = session.run(None, {session.get_inputs()[0].name: inputs.numpy(force=True)})
        with torch.no_grad(), evaluating(model):
            if projection:
                expected = model.outputs(
                    model.projection.sample(model.projection.encode(inputs)[:])
                )
            else:
                expected = model(inputs).cpu()
        # An offset in the targets' units would flatter the error.
        varying = expected if model.units is None else expected - model.units(0 * expected)
        errors.append(relative_error(torch.from_numpy(outputs), expected, varying))
    limit = QUANTISED_TOLERANCE if projection and model.config.projection.quantise else TOLERANCE
    if not all(error <= limit for error in errors):
        raise SphericalError(f"ONNX Runtime differs from torch by {errors}; nothing was written")
    write_file(Path(path), content)
    return max(errors)


def to_onnx(model: Network, projection: bool = False) -> bytes:
    graph = _FromImages(model) if projection else model
    example = _images(model, 3) if projection else _signals(model, 3)
    # The exporter warns of torchvision's absence, deprecations and constants left unfolded.
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), evaluating(graph):
        # Tables that are built on first use must not be built while tracing.
        graph(example)
        program = torch.onnx.export(
            graph,
            (example,),
            input_names=["images" if projection else "signals"],
            output_names=["logits" if model.units is None else "values"],
            dynamic_shapes=({0: "batch"},),
            optimize=False,
            verbose=False,
        )
        assert program is not None
        if len(program.model.graph) <= REWRITTEN_NODES:
            program.optimize()
        else:
            optimizer.inline(program.model)
            optimizer.fold_constants(program.model)
            optimizer.remove_unused_nodes(program.model)
    program.model.metadata_props["config"] = to_json(model.config.model_dump())
    program.model.metadata_props["class_names"] = to_json(model.class_names)
    # Each node would otherwise carry a stack trace, with this machine's paths.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    return program.model_proto.SerializeToString()


class _FromImages(nn.Module):
    def __init__(self, model: Network) -> None:
        super().__init__()
        self.model, self.scale = model, SCALED_TYPES.get(_image_type(model).name)

    def forward(self, images: Tensor) -> Tensor:
        projection = self.model.projection
        values = images.float() / self.scale if self.scale else images
        sources = projection.encode_values(values if values.ndim == 4 else values[..., None])
        return self.model.from_field(self.model.as_field(projection.unturned(sources)))


def _image_type(model: Network) -> np.dtype:
    config = model.config
    return np.dtype(config.input_dtype or ("uint8" if config.image_units else "float32"))


def _images(model: Network, count: int) -> Tensor:
    """Noise over the training images' range."""
    config, kind = model.config, _image_type(model)
    if config.image_shape is None:
        raise SphericalError(
            "this model has not been trained on images, so there is no projection to export"
        )
    low, high = np.array(
        config.input_range or np.c_[config.mean - config.std, config.mean + config.std]
    ).T
    noise = np.random.default_rng(0).uniform(
        low, high, (count, *config.image_shape, config.channels)
    )
    return torch.from_numpy((noise * SCALED_TYPES.get(kind.name, 1)).astype(kind)).squeeze(-1)


def _signals(model: Network, count: int) -> Tensor:
    config = model.config
    field = to_field(
        random_coefficients(model.domain.band_limit, count, config.channels), model.grid
    )
    signals = torch.tensor(config.mean) + torch.tensor(config.std) * field.transpose(0, 1)
    if config.masked:
        signals[:, ::7] = torch.nan
    precision = torch.float64 if config.needs_float64 else model.vertices.dtype
    return signals.squeeze(-1).to(model.vertices.device, precision).contiguous()
