"""Array type names and floating-point constants."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]

EPSILON = 2.0**-52
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
