"""PCA of an AnnData or an xarray DataArray, answered in its own terms."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactpca.api import Count, fit
from exactpca.arrays import Array, Floats
from exactpca.engine.settings import settings_for
from exactpca.errors import InputError, InputTypeError
from exactpca.inputs import Opened, select_rows
from exactpca.inputs.annotated import masked_genes, open_annotated, open_genes
from exactpca.inputs.fields import COMPONENT, Field, Grid
from exactpca.labels import component_names
from exactpca.model import Model
from exactpca.sources.standardized import Standardized
from exactpca.sources.summary import Detail

_SCANPY_COMPONENTS = 50
_NO_AREA = 1e-6  # the cosine of 90° in float32 is below 0 by less than this


def fit_anndata(
    adata: Any,
    n_components: Count = None,
    *,
    layer: str | None = None,
    mask: Any = None,
    key: str | None = None,
    **options: Any,
) -> Model:
    """Fit, and write obsm["X_pca"], varm["PCs"] and uns["pca"] as Scanpy does.

    Args:
        adata: An AnnData, in memory, backed or holding Dask arrays.
        n_components: As for `fit`, but None is 50, or all there are if that is fewer.
        layer: The layer to use in place of X.
        mask: The genes to fit: a column of `var` such as "highly_variable", or a flag a gene.
        key: The name to write under in obsm, varm and uns, in place of Scanpy's three.
        options: Those of `fit`.
    """
    _require_anndata(adata)
    genes = masked_genes(adata, mask)
    opened = open_genes(adata, genes, layer)
    if n_components is None and min(adata.n_obs, len(genes)) > _SCANPY_COMPONENTS:
        n_components = _SCANPY_COMPONENTS
    model = fit(opened, n_components, **options)
    scores = _computed(model.transform(opened))
    components = np.zeros((adata.n_vars, model.n_components))
    components[genes] = model.components.T
    used = None if mask is None else np.isin(np.arange(adata.n_vars), genes)
    params = {
        "zero_center": model.decomposition.centered,
        "use_highly_variable": isinstance(mask, str) and mask == "highly_variable",
        "mask_var": mask if isinstance(mask, str) else used,
    } | ({} if layer is None else {"layer": layer})
    adata.obsm[key or "X_pca"], adata.varm[key or "PCs"] = scores, components
    adata.uns[key or "pca"] = {
        "params": params,
        "variance": model.variances.copy(),
        "variance_ratio": model.variance_ratios.copy(),
    }
    return model


def transform_anndata(
    model: Model, adata: Any, *, layer: str | None = None, key: str = "X_pca", whiten: bool = False
) -> None:
    """Write the scores of other cells to obsm[key]. Genes are matched by name."""
    _require_anndata(adata)
    opened = open_annotated(adata, model.feature_names, layer)
    adata.obsm[key] = _computed(model.transform(opened, whiten))


def _require_anndata(adata: Any) -> None:
    if not hasattr(adata, "obsm"):
        raise InputTypeError(
            f"The data must be an AnnData, not a {type(adata).__name__}. Use exactpca.fit."
        )


def _computed(scores: Any) -> Any:
    return scores.compute() if hasattr(scores, "compute") else scores


@dataclass(frozen=True, eq=False, repr=False)
class FieldModel:
    """The PCA of a DataArray. Its maps are NaN in the cells that were left out."""

    model: Model  # of the fitted cells, which are named by their coordinates
    scores: Any  # of the fitted samples, along `dim` and "component"
    dim: Hashable
    _grid: Grid
    _columns: Array

    def _maps(self, rows: Floats) -> Any:
        names = component_names(len(rows))
        return self._grid.maps(np.array(rows), self._columns, COMPONENT, {COMPONENT: names})

    @property
    def components(self) -> Any:
        """The unit eigenvectors (EOFs) of the weighted, scaled cells, as maps."""
        return self._maps(self.model.components).rename("components")

    @property
    def patterns(self) -> Any:
        """What a score of one standard deviation adds to the mean, in the data's own units."""
        model = self.model
        rows = model.components * model.scales * np.sqrt(model.variances)[:, None]
        return self._maps(rows).rename("patterns")

    @property
    def mean(self) -> Any:
        """The map that is subtracted from each sample."""
        return self._maps(self.model.mean[None]).isel({COMPONENT: 0}, drop=True).rename("mean")

    def transform(self, data: Any, whiten: bool = False) -> Any:
        """The scores of other samples. Cells are matched by their coordinates."""
        return self.model.transform(self._open(data), whiten)

    def reconstruct(self, data: Any) -> Any:
        """The nearest maps that the components can express."""
        return self.model.reconstruct(self._open(data))

    def reconstruction_error(self, data: Any) -> Any:
        """Each sample's squared distance from its reconstruction, in the weighted units."""
        return self.model.reconstruction_error(self._open(data))

    def inverse_transform(self, scores: Any, whiten: bool = False) -> Any:
        """The maps that have these scores, which lie along "component" and one other dimension."""
        given = Field(scores)
        names = component_names(self.model.n_components) if COMPONENT in scores.coords else None
        rows = self.model.inverse_transform(given.open(given.columns_for(names)), whiten)
        maps = self._grid.maps(rows.data, self._columns, given.sample, given.sample_coords)
        return maps.rename(self._grid.name).assign_attrs(self._grid.attrs)

    def _open(self, data: Any) -> Opened:
        given = Field(data, self.dim)
        return given.open(given.columns_for(self.model.feature_names))

    def __repr__(self) -> str:
        cells = f"{len(self._columns):,} of {self._grid.size:,} cells"
        return f"{cells} along {self.dim!r}\n{self.model!r}"


def fit_xarray(
    data: Any,
    n_components: Count = None,
    *,
    dim: Hashable = "time",
    area_weights: Any = None,
    **options: Any,
) -> FieldModel:
    """The PCA (EOF analysis) of a DataArray, without the cells that are missing in every sample.

    Args:
        data: A DataArray, in memory, in a file or holding a Dask array.
        n_components: As for `fit`.
        dim: The dimension along which the samples lie.
        area_weights: A DataArray of each cell's area or a multiple of it, such as the cosine of
            the latitude. A cell's variance is multiplied by it, after any scaling.
        options: Those of `fit`.
    """
    given = Field(data, dim)
    if COMPONENT in data.dims:
        raise InputError(f"The results need the dimension {COMPONENT!r}. Rename that of the data.")
    columns = given.columns_for(None)
    if hasattr(options.get("weights"), "dims"):
        options["weights"] = _along_samples(given, options["weights"])
    areas = None if area_weights is None else _areas(given, columns, area_weights)
    if areas is not None:
        columns, areas = columns[areas > 0], areas[areas > 0]
    opened = given.open(columns)
    if areas is not None:
        options["scale"] = _scales(opened, n_components, options) / np.sqrt(areas)
    model = fit(opened, n_components, **options)
    return FieldModel(model, model.transform(opened).compute(), dim, given.grid, columns)


def _along_samples(given: Field, weights: Any) -> Floats:
    samples = given.array.isel(dict.fromkeys(given.grid.dims, 0), drop=True)
    return Grid(samples, None).flattened(weights, "weights")


def _areas(given: Field, columns: Array, area_weights: Any) -> Floats:
    areas = given.grid.flattened(area_weights, "area_weights")[columns]
    finite = np.isfinite(areas)
    largest = areas.max(initial=0, where=finite)
    if (bad := np.flatnonzero(~finite | (areas < -_NO_AREA * largest))).size:
        raise InputError(
            f"The area weight at {given.names[columns[bad[0]]]!r} is {areas[bad[0]]}. Each cell "
            "with data needs a finite weight from 0 up, on the data's own coordinates."
        )
    if not largest:
        raise InputError("All the area weights are zero. At least one must be positive.")
    return areas


def _scales(opened: Opened, n_components: Count, options: dict[str, Any]) -> Floats | float:
    """The divisors that `scale` asks for, found first so that they do not undo the areas."""
    asked = {name: options[name] for name in ("center", "scale", "ddof") if name in options}
    scaling = settings_for(opened.source, **asked).scaling
    if scaling.scale is False:
        return 1.0
    if options.get("missing") == "impute":  # the spreads are estimated along with the gaps
        return fit(opened, n_components, **options).scales
    with opened:
        source = select_rows(opened, options.get("weights"), options.get("missing") == "drop")
        scales = Standardized(source, scaling, Detail.COLUMNS).scales
    assert scales is not None
    return scales
