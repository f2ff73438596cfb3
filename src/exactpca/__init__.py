"""Principal component analysis that is exact by default, and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from exactpca import plot as plot
    from exactpca import report as report
    from exactpca.analysis.gaps import EmptyRowWarning as EmptyRowWarning
    from exactpca.api import center as center
    from exactpca.api import choose as choose
    from exactpca.api import covariance as covariance
    from exactpca.api import fit as fit
    from exactpca.api import fit_covariance as fit_covariance
    from exactpca.api import fit_transform as fit_transform
    from exactpca.api import load as load
    from exactpca.api import null_directions as null_directions
    from exactpca.containers import FieldModel as FieldModel
    from exactpca.containers import fit_anndata as fit_anndata
    from exactpca.containers import fit_xarray as fit_xarray
    from exactpca.containers import transform_anndata as transform_anndata
    from exactpca.errors import ConvergenceError as ConvergenceError
    from exactpca.errors import ExactPCAError as ExactPCAError
    from exactpca.errors import InputError as InputError
    from exactpca.errors import TooLargeError as TooLargeError
    from exactpca.estimator import PCA as PCA
    from exactpca.estimator import IncrementalPCA as IncrementalPCA
    from exactpca.model import Model as Model
    from exactpca.moments import Moments as Moments

__version__ = "0.1.0"

# Each name loads its module on first use: scikit-learn alone takes a second to import.
_HOMES = {
    "ConvergenceError": "errors",
    "EmptyRowWarning": "analysis.gaps",
    "ExactPCAError": "errors",
    "FieldModel": "containers",
    "IncrementalPCA": "estimator",
    "InputError": "errors",
    "Moments": "moments",
    "Model": "model",
    "PCA": "estimator",
    "TooLargeError": "errors",
    "center": "api",
    "choose": "api",
    "covariance": "api",
    "fit": "api",
    "fit_anndata": "containers",
    "fit_covariance": "api",
    "fit_transform": "api",
    "fit_xarray": "containers",
    "load": "api",
    "null_directions": "api",
    "transform_anndata": "containers",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("plot", "report"):
            return import_module(f"exactpca.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'exactpca' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"exactpca.{_HOMES[name]}"), name)
        return value
