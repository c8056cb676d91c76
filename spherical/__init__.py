"""Train, compare and audit rotation-equivariant networks on the sphere."""

from typing import TYPE_CHECKING

from spherical.lazy import lazy_names

if TYPE_CHECKING:
    from spherical import layers as layers
    from spherical.analysis.aliasing import aliasing_error as aliasing_error
    from spherical.analysis.audit import audit as audit
    from spherical.analysis.equivariance import assert_equivariant as assert_equivariant
    from spherical.analysis.equivariance import equivariance_error as equivariance_error
    from spherical.analysis.evaluation import evaluate as evaluate
    from spherical.checkpoints import save as save
    from spherical.data.fields import Fields as Fields
    from spherical.data.fields import read as read
    from spherical.errors import SphericalError as SphericalError
    from spherical.export import export_onnx as export_onnx
    from spherical.geometry.grid import Grid as Grid
    from spherical.geometry.healpix import healpix as healpix
    from spherical.geometry.icosphere import icosphere as icosphere
    from spherical.geometry.latlon import latlon as latlon
    from spherical.geometry.latlon import panorama as panorama
    from spherical.geometry.points import points as points
    from spherical.geometry.quadrature import gauss as gauss
    from spherical.geometry.quadrature import quadrature as quadrature
    from spherical.geometry.resampling import resample as resample
    from spherical.geometry.rotations import random_rotations as random_rotations
    from spherical.geometry.sampling import driscoll_healy as driscoll_healy
    from spherical.loading import load as load
    from spherical.models.domain import Domain as Domain
    from spherical.models.factory import make_model as make_model
    from spherical.models.network import Network as Network
    from spherical.report.globe import plot as plot
    from spherical.training.fitting import fit as fit

# Torch takes seconds to import, and `--help` and several stages need none of it.
__getattr__, __dir__, __all__ = lazy_names(__name__)
