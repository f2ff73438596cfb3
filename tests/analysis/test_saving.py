"""What a model keeps through a file, and what a damaged file gives."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import exactpca
from exactpca import InputError
from exactpca.labels import Labels, Preparation

ODD = [
    None,
    True,
    -1,
    0,
    10**30,
    0.5,
    float("nan"),
    float("inf"),
    "x",
    "",
    [],
    [1],
    [[]],
    {},
    {"a": 1},
]


@pytest.fixture
def rows(frame):
    frame.iloc[::7, 2] = np.nan
    return frame.abs()


@pytest.fixture
def model(rows):
    fitted = exactpca.fit(np.log1p(rows.iloc[:, 1:]), 3, scale=True, missing="impute").truncate(2)
    preparation = Preparation(("log1p",), 6, tuple(rows), (1, 2, 3, 4, 5))
    return replace(fitted, labels=Labels(tuple("bcdef"), "pandas", preparation)).calibrated(rows)


def test_limits_imputation_and_preparation_survive(model, rows, tmp_path):
    model.save(tmp_path / "m.npz")
    for again in exactpca.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model)):
        assert (again.labels, again.missing) == (model.labels, "impute")
        assert again.limits() == model.limits()
        assert again.imputation[1:] == model.imputation[1:]
        for method in "transform", "impute", "monitor":
            assert_array_equal(getattr(again, method)(rows), getattr(model, method)(rows))


def test_damaged_bytes_give_an_input_error_or_the_same_model(model, rows, tmp_path):
    model.save(path := tmp_path / "m.npz")
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(1500):
        damaged, at = bytearray(whole), random.integers(len(whole))
        size = random.integers(1, 5)
        if trial % 10:
            damaged[at : at + size] = random.bytes(size if trial % 3 else 0)
        else:
            del damaged[at:]
        path.write_bytes(damaged)
        try:
            again = exactpca.load(path)
        except InputError:
            refused += 1
        else:
            assert_array_equal(again.components, model.components)
            assert_array_equal(again.imputation.vectors, model.imputation.vectors)
    assert refused > 1000


def test_wrong_fields_give_an_input_error_or_a_usable_model(model, rows, tmp_path):
    model.save(path := tmp_path / "m.npz")
    arrays = dict(np.load(path))
    header = json.loads(arrays.pop("header").tobytes())
    edits = [({**header, name: value}, arrays) for name in header for value in ODD]
    for name in "imputation", "preparation", "calibration":
        for j in range(len(old := header[name])):
            edits += [({**header, name: [*old[:j], v, *old[j + 1 :]]}, arrays) for v in ODD]
    for name, old in arrays.items():
        wrong = old[:1], old[None], old * np.nan, -1 - old**2, old.astype(str), old.astype(object)
        edits += [(header, {**arrays, name: array}) for array in wrong]
    refused = 0
    for fields, content in edits:
        np.savez(path, header=np.frombuffer(json.dumps(fields).encode(), np.uint8), **content)
        try:
            again = exactpca.load(path)
            repr(again), again.loadings(), again.limits()
            assert np.isfinite(again.transform(rows)).all(axis=None)
        except InputError:
            refused += 1
    assert refused > len(edits) / 2
