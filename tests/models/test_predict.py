import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps
from typer.testing import CliRunner

import spherical
from spherical.cli import app
from spherical.inference import evaluate_files, predict_files, read_sources
from tests.conftest import FIXTURES
from tests.tasks.test_tasks import GRID, TARGETS, X, make


def off_centre(image, size=(64, 64)):
    canvas = Image.new("L", size)
    canvas.paste(image, (3, size[1] - 30))
    return canvas


def transparent(image, ink):
    layer = Image.new("RGBA", image.size, ink)
    layer.putalpha(image)
    return layer


def turned_by_exif():
    exif = Image.Exif()
    exif[0x0112] = 5  # A transposition, which no rotation undoes.
    return {"exif": exif}


FORMS = {
    "dark on light": (ImageOps.invert, "png", {}),
    "off-centre": (off_centre, "png", {}),
    "large": (lambda image: image.resize((250, 250), Image.Resampling.BICUBIC), "bmp", {}),
    "not square": (lambda image: off_centre(image, (90, 36)), "PNG", {}),
    "JPEG": (lambda image: image.convert("RGB"), "jpg", {"quality": 75}),
    "palette": (lambda image: image.convert("RGB").quantize(16), "gif", {}),
    "black on transparent": (lambda image: transparent(image, "black"), "png", {}),
    "white on transparent": (lambda image: transparent(image, "white"), "png", {}),
    "16-bit": (lambda image: Image.fromarray(np.asarray(image, np.uint16) * 257), "png", {}),
    "EXIF": (lambda image: image.transpose(Image.Transpose.TRANSPOSE), "png", turned_by_exif()),
}


@pytest.fixture(scope="module")
def clean(digits):
    model = spherical.load(FIXTURES / "exact.pt")
    return model, model(model.project(digits[0])).argmax(dim=1).numpy()


@pytest.mark.parametrize("form", FORMS)
def test_a_digit_as_people_save_it_gets_the_clean_ones_answer(form, clean, digits, tmp_path):
    (model, expected), (change, suffix, options) = clean, FORMS[form]
    paths = [tmp_path / f"{index}.{suffix}" for index in range(400)]
    for path, digit in zip(paths, digits[0], strict=False):
        change(Image.fromarray(digit)).save(path, **options)
    answers, problems = predict_files(model, paths)
    assert not problems
    assert np.mean([int(answer["label"]) for answer in answers] == expected[:400]) >= 0.98


def test_other_data_is_neither_centred_nor_inverted(digits, tmp_path):
    pixels = 255 - np.roll(digits[0][0], 4, axis=1)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    model = spherical.make_model("spectral", image_shape=[28, 28])
    assert read_sources(model, tmp_path / "a.png")[:].equal(
        model.projection.encode(pixels[None])[:]
    )


def test_a_small_digit_on_a_large_page_keeps_its_answer(clean, digits, tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(10)]
    for path, digit in zip(paths, digits[0], strict=False):
        off_centre(Image.fromarray(digit), (1200, 900)).save(path)
    answers, _ = predict_files(clean[0], paths)
    assert [int(answer["label"]) for answer in answers] == clean[1][:10].tolist()


def test_a_model_of_other_units_takes_arrays_and_refuses_images(digits, tmp_path):
    model = spherical.make_model("spectral", dim=2)
    spherical.fit(model, digits[0][:20].astype(float), digits[1][:20], epochs=1)
    np.save(tmp_path / "a.npy", digits[0][0].astype(float))
    Image.fromarray(digits[0][0]).save(tmp_path / "a.png")
    (answer,), (problem,) = predict_files(model, [tmp_path / "a.npy", tmp_path / "a.png"])
    assert answer["file"].endswith("a.npy") and ".npy files" in problem


@pytest.mark.process
def test_the_command_names_bad_files_and_answers_for_the_rest(digits, tmp_path):
    Image.new("L", (28, 28), 200).save(tmp_path / "blank.png")
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    (tmp_path / "text.png").write_text("no")
    Image.fromarray(digits[0][0]).save(tmp_path / "seven.png")
    files = ["blank.png", "text.png", "absent.png", "huge.png", "seven.png"]
    command = [sys.executable, "-m", "spherical", "predict", FIXTURES / "exact.pt", *files]
    done = subprocess.run(
        [*command, "--json", "--rotate"], cwd=tmp_path, capture_output=True, text=True
    )
    (answer,) = json.loads(done.stdout)
    assert (answer["file"], answer["label"], answer["rotated_label"]) == ("seven.png", "7", "7")
    assert answer["rotated_probability"] == pytest.approx(answer["probability"], abs=1e-4)
    assert done.returncode == 1 and "blank.png is blank" in done.stderr
    assert done.stderr.count("is unreadable") == 3 and "64,000,000 pixels" in done.stderr


@pytest.mark.process
def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "spherical", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "predict" in done.stdout and "typer" in imported
    assert not imported & {"torch", "numpy", "pydantic", "dvc"}


def test_evaluation_counts_what_it_leaves_out_and_refuses_data_that_does_not_fit(mnist, tmp_path):
    model, path = spherical.load(FIXTURES / "mlp.pt"), tmp_path / "digits.npz"
    images, labels = (part[:100] for part in mnist)
    np.savez(path, x=images[labels > 0], y=labels[labels > 0])
    figures = evaluate_files(model, str(path), [1])
    assert figures["left_out"] == {"9": np.sum(labels == 9)} and figures["classes_tested"] == 8
    assert figures["images"] == np.sum(labels % 9 > 0) and figures["canonical_acc"] > 0.9
    for arrays, message in [
        ({"x": images, "y": labels + 20}, "none of its labels"),
        ({"x": images[:, :20], "y": labels}, r"shape \[20, 28\]"),
        ({"x": images.astype(float), "y": labels}, "other units"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(spherical.SphericalError, match=message):
            evaluate_files(model, str(path), [1])


def test_evaluation_prepares_a_plain_folder_as_the_models_data_was(digits, tmp_path):
    for index, (image, label) in enumerate(zip(digits[0][:100], digits[1], strict=False)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        Image.fromarray(255 - image).save(tmp_path / f"{label}/{index}.png")
    figures = evaluate_files(spherical.load(FIXTURES / "exact.pt"), str(tmp_path), [1])
    assert figures["images"] == 100 and figures["canonical_acc"] > 0.9


def command(*arguments):
    return json.loads(
        CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False).stdout
    )


@pytest.mark.parametrize("task", TARGETS)
def test_the_commands_serve_every_task_on_another_grid(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = make(task)
    spherical.fit(model, X, TARGETS[task], epochs=1)
    spherical.save(model, "model.pt")
    other = spherical.healpix(8)
    np.save("maps.npy", spherical.resample(X[:3], GRID, other))
    arguments = "predict", "model.pt", "maps.npy", "--grid", json.dumps(other.spec)
    rows, expected = command(*arguments), model(X[:3]).detach().numpy()
    if task == "regression":
        np.testing.assert_allclose([[*row["values"].values()] for row in rows], expected, rtol=1e-4)
    else:
        written = spherical.read(rows[0]["output"], grid=other).values
        back = spherical.resample(
            written, other, GRID, method="nearest" if task != "field" else "smooth"
        )
        if task == "field":
            np.testing.assert_allclose(back, expected, rtol=0, atol=0.02 * np.ptp(expected))
        else:
            assert np.mean(back[..., 0] == np.array([0, 5, 7])[expected.argmax(axis=-1)]) > 0.9
        assert "pass --force" in str(CliRunner().invoke(app, arguments).output)

    np.savez("data.npz", x=X, y=TARGETS[task])
    (figures,) = command("evaluate", "model.pt", "--data", "data.npz")
    score = f"rotated_{model.task.score}"
    assert figures[score] == pytest.approx(
        spherical.evaluate(model, X, TARGETS[task])[score], rel=1e-4
    )


@pytest.mark.process
def test_predicting_an_image_imports_no_slow_library_but_torch(digits, tmp_path, monkeypatch):
    Image.fromarray(digits[0][0]).save(image := tmp_path / "seven.png")
    # As on a new machine, where no loop has been compiled.
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    command = "-X", "importtime", "-m", "spherical", "predict", FIXTURES / "exact.pt", image
    log = subprocess.run([sys.executable, *command], capture_output=True, check=True, text=True)
    imported = {line.split("|")[-1].strip() for line in log.stderr.splitlines()}
    assert imported & {"torch", "scipy", "numba", "matplotlib", "pandas", "httpx2"} == {"torch"}
