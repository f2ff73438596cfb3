from pathlib import Path

import pandas as pd
import pytest

import exactpca


@pytest.fixture(scope="session")
def penguins():
    return pd.read_csv(Path(__file__).parents[2] / "examples" / "penguins.csv")


@pytest.fixture(scope="session")
def model(penguins):
    return exactpca.fit(penguins.iloc[:, 2:6], scale=True, missing="drop")


@pytest.fixture(scope="session")
def hostile():
    """Names that mean something to HTML, JavaScript, a template or Matplotlib."""
    return [
        "</script><script>ran=1</script>",
        "<img src=x onerror=ran=1>",
        "$\\frac{$ and $x$",
        "_{{7*7}} &amp; \"' <!--",
        "\\$5 \x1b[31m\x00 企鹅",
    ]
