import numpy as np
from scipy.ndimage import map_coordinates

from studies.segmentation import GRID, digit_frames, digits_of, drawn, scenes


def test_a_digit_lies_where_a_navigator_would_put_it():
    images, digits = (part[:4] for part in digits_of("test"))
    frames = digit_frames(1, np.random.default_rng(0))
    (signal,), (labels,) = drawn(images[None], digits[None], frames)
    latitude, longitude, each = np.arcsin(GRID.points[:, 2]), GRID.longitudes, []
    for image, (x, y, z) in zip(images, frames[0, :, 2], strict=True):
        apart, sine, cosine = longitude - np.arctan2(y, x), z, np.hypot(x, y)
        bearing = np.arctan2(
            np.sin(apart) * np.cos(latitude),
            cosine * np.sin(latitude) - sine * np.cos(latitude) * np.cos(apart),
        )
        pixels = np.degrees(np.arccos(GRID.points @ [x, y, z])) / 50 * 14
        place = 13.5 - pixels * np.cos(bearing), 13.5 + pixels * np.sin(bearing)
        each.append(map_coordinates(image / 255, place, order=1, mode="grid-constant"))
    assert np.allclose(signal, np.max(each, axis=0), atol=1e-4)
    assert (labels == (signal > 0.5) * (1 + digits[np.argmax(each, axis=0)])).all()


def test_rotated_scenes_hold_the_same_ink_but_leave_the_equator():
    (upright, labels), (rotated, turned) = (scenes("test", 20, rotated=r) for r in (False, True))
    assert np.allclose(upright @ GRID.weights, rotated @ GRID.weights, rtol=0.03)
    assert [*map(set, labels)] == [*map(set, turned)]
    polar = abs(GRID.points[:, 2]) > 0.95
    assert not labels[:, polar].any() and turned[:, polar].any()


def test_no_digit_serves_both_training_and_validation():
    training, validation = (set(map(bytes, digits_of(s)[0])) for s in ("train", "validation"))
    assert not training & validation and len(training | validation) == 54_051
