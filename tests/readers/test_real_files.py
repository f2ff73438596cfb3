"""Published files give the matrices that R reads from them."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from exactpca.errors import InputError

HDI = "HDR21-22_Statistical_Annex_HDI_Table.xlsx"
PBMC = "10x_pbmc68k_reduced.h5ad"
CASES = [
    ("Harman74_cor", "Harman74_cor.csv", {}),
    ("People", "People.csv", {}),
    ("USArrests", "USArrests.csv", {}),
    ("airquality", "airquality.csv", {"exclude": ["Month", "Day"]}),
    ("airway", "airway_scaledcounts.csv", {"transpose": True}),
    ("decathlon", "decathlon.csv", {"exclude": ["Rank", "Points"]}),
    ("hdi", HDI, {"sheet": "Table 1", "range": "A9:K202", "columns": list("EGIK")}),
    ("hdi", HDI, {"range": "B5:K202", "exclude": ["Human Development Index (HDI)"]}),
    ("hdi", HDI, {"range": "A1:O202", "columns": list("EGIK")}),
    ("pbmc68k_reduced", PBMC, {}),
    ("peach_spectra_brix", "peach_spectra_brix.csv", {"exclude": ["Brix"]}),
    ("penguins", "penguins.csv", {"exclude": ["year"]}),
    ("state_x77", "state_x77.csv", {"keep": ["Population"]}),
    ("temperature_france", "temperature_france.csv", {"exclude": ["Lati", "Long", "Moye", "Ampl"]}),
    ("tenx_v3", "tenx_v3", {}),
    ("tep_fault1", "tep/d00.dat", {"transpose": True}),
    ("winequality-red", "winequality-red.csv", {"exclude": ["quality"]}),
]


@pytest.mark.parametrize(("name", "file", "options"), CASES)
def test_matches_reference(shared_data, read, name, file, options):
    reference = json.loads((shared_data / "reference" / f"{name}.json").read_text("utf-8"))
    result = read(shared_data / file, **options)
    values = result.values[~np.isnan(result.values).any(axis=1)].astype(float)
    if name == "airway":
        values = np.log2(values + 1)
    n_rows = reference["p" if name == "Harman74_cor" else "n"]
    assert values.shape == (n_rows, reference["p"])
    assert_allclose(values[0, :20], reference["first_row"], rtol=1e-14)
    if name != "hdi" and result.names:
        assert list(result.names[: len(reference["variables"])]) == reference["variables"]
    if name != "Harman74_cor":
        center = reference["analyses"]["prcomp_unscaled"]["center"]
        assert_allclose(values.mean(axis=0)[: len(center)], center, rtol=1e-11, atol=1e-14)


def test_workbook_of_several_tables_asks_for_a_range(shared_data, read):
    with pytest.raises(InputError, match="range of cells"):
        read(shared_data / HDI)


def test_workbook_labels_and_header_in_several_rows(shared_data, read):
    result = read(shared_data / HDI, range="A5:K202")
    assert (result.table.label_column, result.labels[0]) == ("Country", "Switzerland")
    assert "Life expectancy at birth" in result.names


def test_table_of_groups_alone(shared_data, read):
    result = read(shared_data / "airway_metadata.csv", columns=(), keep=["dex"])
    assert result.values.shape == (8, 0)
    assert (result.labels[1], result.kept["dex"][1]) == ("SRR1039509", "treated")


def test_raw_cells_with_their_groups(shared_data, read):
    import anndata

    expected = anndata.read_h5ad(shared_data / PBMC)
    result = read(shared_data / PBMC, 200_000, dataset="raw", keep=["bulk_labels"])
    assert len(result.batches) > 1
    assert result.batches[0].values.format == "csr"
    assert np.array_equal(result.values, expected.raw.X.toarray())
    assert list(result.kept["bulk_labels"]) == list(expected.obs["bulk_labels"])
    assert result.labels == list(expected.obs_names)
