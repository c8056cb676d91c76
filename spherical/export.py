"""Export to ONNX."""

import logging
import warnings
from pathlib import Path

import onnxruntime
import torch

from spherical.analysis.probing import random_coefficients, relative_error, to_field
from spherical.errors import SphericalError
from spherical.files import to_json, write_file
from spherical.models.classifier import Classifier

TOLERANCE = 1e-4


def export_onnx(model: Classifier, path: Path) -> float:
    """Write a graph from ``signals`` to ``logits``; return its worst relative error against torch.

    Nothing is written unless ONNX Runtime agrees at batch sizes other than the traced one.
    """
    content = to_onnx(model)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    errors = []
    for count in (1, 7):
        signals = _signals(model, count)
        (logits,) = session.run(None, {"signals": signals.numpy()})
        errors.append(relative_error(torch.from_numpy(logits), model.logits(signals)))
    if not all(error <= TOLERANCE for error in errors):
        raise SphericalError(f"ONNX Runtime differs from torch by {errors}; nothing was written")
    write_file(path, content)
    return max(errors)


def to_onnx(model: Classifier) -> bytes:
    # The exporter warns of torchvision's absence and its own deprecations; neither concerns us.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            model.eval(),
            (_signals(model, 3),),
            input_names=["signals"],
            output_names=["logits"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props["config"] = to_json(model.config.model_dump())
    # Each node would otherwise carry a stack trace, with this machine's paths.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    return program.model_proto.SerializeToString()


def _signals(model: Classifier, count: int) -> torch.Tensor:
    config = model.config
    field = to_field(
        random_coefficients(model.domain.band_limit, count, config.channels), model.domain.grid
    )
    signals = config.input_mean + config.input_std * field.transpose(0, 1).squeeze(-1)
    return signals.to(model.vertices).contiguous()
