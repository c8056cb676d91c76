"""Ways to lay the sphere on a page.

Each works in the viewer's frame: a direction's components run right, up and towards the viewer.
"""

from abc import ABC, abstractmethod

import numpy as np

from spherical.geometry.angles import direction


class View(ABC):
    """Fills an ellipse that is ``2·width`` wide and 2 high, about the page's origin."""

    width = 1

    @abstractmethod
    def places(self, directions: np.ndarray) -> np.ndarray:
        """Where unit vectors ``(n, 3)`` lie on the page, ``(n, 2)``; NaN if they are hidden."""

    @abstractmethod
    def directions(self, places: np.ndarray) -> np.ndarray:
        """The inverse of `places`. A place just past the rim gives a direction near the rim."""


class Globe(View):
    """Orthographic: the near half, as seen from far away."""

    def places(self, directions: np.ndarray) -> np.ndarray:
        return np.where(directions[:, 2:] >= 0, directions[:, :2], np.nan)

    def directions(self, places: np.ndarray) -> np.ndarray:
        return _about_the_centre(places, np.arcsin(np.hypot(*places.T).clip(max=1)))


class Disc(View):
    """Azimuthal equidistant: the whole sphere, with the far point stretched round the rim."""

    def places(self, directions: np.ndarray) -> np.ndarray:
        right, up, near = directions.T
        radius, bearing = np.arctan2(np.hypot(right, up), near) / np.pi, np.arctan2(up, right)
        return radius[:, None] * np.stack([np.cos(bearing), np.sin(bearing)], axis=-1)

    def directions(self, places: np.ndarray) -> np.ndarray:
        return _about_the_centre(places, np.pi * np.hypot(*places.T).clip(max=1))


class Map(View):
    """Mollweide: the whole sphere, with true areas."""

    width = 2

    def places(self, directions: np.ndarray) -> np.ndarray:
        right, up, near = directions.T
        angles = np.linspace(-np.pi / 2, np.pi / 2, 2001)
        angle = np.interp(up, self._height(angles), angles)
        return np.stack([2 / np.pi * np.arctan2(right, near) * np.cos(angle), np.sin(angle)], -1)

    def directions(self, places: np.ndarray) -> np.ndarray:
        angle = np.arcsin(places[:, 1].clip(-1, 1))
        up = self._height(angle)
        longitude = np.pi * (places[:, 0] / 2 / np.cos(angle)).clip(-1, 1)
        radius = np.sqrt(1 - up**2)
        return np.stack([radius * np.sin(longitude), up, radius * np.cos(longitude)], axis=-1)

    @staticmethod
    def _height(angle: np.ndarray) -> np.ndarray:
        """The sine of the latitude that is drawn at the height ``sin(angle)``."""
        return (2 * angle + np.sin(2 * angle)) / np.pi


VIEWS: dict[str, View] = {"map": Map(), "globe": Globe(), "disc": Disc()}


def frame(latitude: float, longitude: float, inside: bool) -> np.ndarray:
    """The viewer's axes as rows, with north up. From inside the sphere, east is to the left."""
    near, north, east = direction(
        np.array([latitude, latitude + 90, 0]), np.array([longitude, longitude, longitude + 90])
    )
    return np.stack([-east if inside else east, north, near])


def _about_the_centre(places: np.ndarray, distance: np.ndarray) -> np.ndarray:
    return direction(90 - np.degrees(distance), np.degrees(np.arctan2(places[:, 1], places[:, 0])))
