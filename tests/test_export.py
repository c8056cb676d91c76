import json

import numpy as np
import onnxruntime
import pytest

import spherical
from tests.conftest import FIXTURES, python_blocks
from tests.tasks.test_tasks import GRID, TARGETS, X, make

pytestmark = pytest.mark.slow


def run(path, inputs):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: inputs})[0]


@pytest.mark.parametrize("name", ["sola", "mlp", "exact", "softmax"])
def test_onnx_agrees_with_torch_on_digits(name, digits, tmp_path, monkeypatch):
    if name == "softmax":
        # As a large graph is treated.
        monkeypatch.setattr("spherical.export.REWRITTEN_NODES", 0)
        model = spherical.make_model("sola", variant="softmax", heads=4)
    else:
        model = spherical.load(FIXTURES / f"{name}.pt")
    spherical.export_onnx(model, tmp_path / "model.onnx")
    signals = model.project(digits[0][:11])
    logits = run(tmp_path / "model.onnx", signals.numpy())
    np.testing.assert_allclose(logits, model(signals).detach(), atol=1e-3)
    assert spherical.__path__[0].encode() not in (tmp_path / "model.onnx").read_bytes()


def test_the_docs_go_from_images_to_classes_with_onnx_runtime_alone(digits, tmp_path, monkeypatch):
    model, images = spherical.load(FIXTURES / "spectral.pt"), digits[0][:50]
    spherical.export_onnx(model, tmp_path / "exact.onnx", projection=True)
    monkeypatch.chdir(tmp_path)
    (code,) = [block for block in python_blocks("using-a-model") if "onnxruntime" in block]
    names = {"images": images}
    exec(code, names)
    expected = model(model.project(images)).argmax(dim=1)
    assert "spherical" not in code and names["classes"] == [str(c) for c in expected.tolist()]


@pytest.mark.filterwarnings("ignore:band_limit")
@pytest.mark.parametrize(
    ("shape", "projection"),
    [
        ((40, 80, 2), {"map": "equirectangular"}),
        ((9, 9), {"map": "s2cnn_2018", "sampling": "point", "quantise": True}),
    ],
)
def test_other_projections_keep_their_precision_and_masks_in_the_graph(shape, projection, tmp_path):
    images = 2.7255 + 1e-8 * np.random.default_rng(0).normal(size=(6, *shape))
    masked = len(shape) == 3
    if masked:
        images[::2, :9] = np.nan
    model = spherical.make_model(
        "spectral", dim=2, projection=projection, channels=1 + masked, masked=masked
    )
    spherical.fit(model, images, ["a", "b"] * 3, epochs=1)
    spherical.export_onnx(model, tmp_path / "model.onnx", projection=True)
    expected = model.outputs(model.projection.sample(model.projection.encode(images)[:]))
    np.testing.assert_allclose(run(tmp_path / "model.onnx", images), expected, atol=0.02)
    metadata = onnxruntime.InferenceSession(tmp_path / "model.onnx").get_modelmeta()
    assert json.loads(metadata.custom_metadata_map["class_names"]) == ["a", "b"]


def test_a_model_of_winds_on_a_grid_is_exported_with_its_band_limit(tmp_path):
    grid = spherical.healpix(4)
    model = spherical.make_model("mlp", grid=grid, channels=2, vectors=[(0, 1)], masked=True, dim=2)
    assert spherical.export_onnx(model, tmp_path / "model.onnx") < 1e-4
    with pytest.raises(spherical.SphericalError, match="no projection to export"):
        spherical.export_onnx(model, tmp_path / "model.onnx", projection=True)


@pytest.mark.parametrize("task", ["regression", "segmentation", "field"])
def test_every_task_is_exported_in_its_targets_units(task, tmp_path):
    model = make(task)
    spherical.fit(model, X, TARGETS[task], epochs=1)
    spherical.export_onnx(model, tmp_path / "model.onnx")
    expected = model(X[:2]).detach().numpy()
    outputs = run(tmp_path / "model.onnx", X[:2, :, 0].astype(np.float32))
    assert (abs(outputs - expected) <= 1e-3 * np.ptp(expected)).all()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("graph", {"widths": [2, 2], "order": 2, "task": "segmentation", "background_label": 0}),
        ("planar", {"widths": [2, 2], "depth": 1, "task": "field"}),
        ("power", {"task": "regression"}),
        ("operator", {"dim": 2, "blocks": 1, "width": 1, "task": "field", "axis": True}),
        ("operator", {"dim": 2, "blocks": 1, "width": 1, "task": "field", "odd_channels": []}),
    ],
)
def test_the_other_architectures_are_exported(name, settings, tmp_path):
    model = spherical.make_model(name, grid=GRID, band_limit=3, **settings)
    assert spherical.export_onnx(model, tmp_path / "model.onnx") < 1e-4
