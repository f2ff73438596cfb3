import pytest

from exactpca.inputs import arrays
from exactpca.kernels import sparse
from exactpca.sources import dense, dense_summary


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """With "large", small data takes the threaded, compiled code that large data does."""
    monkeypatch.setattr(arrays, "_DENSE_ANYWAY", 0)
    if request.param == "large":
        monkeypatch.setattr(dense, "COMPILED_CELLS", 0)
        monkeypatch.setattr(dense, "ONE_BLOCK_CELLS", 0)
        monkeypatch.setattr(dense_summary, "ONE_BLOCK_CELLS", 0)
        monkeypatch.setattr(sparse, "COMPILED_ENTRIES", 0)
    return request.param
