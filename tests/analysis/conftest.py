import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def planted():
    """Rows with `rank` strong directions above noise of variance 1."""

    def draw(n, p, rank, seed=0, strength=4.0):
        random = np.random.default_rng(seed)
        axes = np.linalg.qr(random.standard_normal((p, p if p < 50 else rank or 1)))[0].T[:rank]
        sizes = strength * np.linspace(2, 1, rank) * max(1, (p / n) ** 0.5)
        return random.standard_normal((n, rank)) * sizes @ axes + random.standard_normal((n, p))

    return draw


@pytest.fixture
def frame(planted):
    return pd.DataFrame(planted(120, 6, 2) + 10, columns=list("abcdef"))
