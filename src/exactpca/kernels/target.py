"""The processor that Numba compiles for, and how our kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from llvmlite import binding
from numba import config, njit
from numba.core.caching import FunctionCache

_features = config.CPU_FEATURES
if _features is None:
    _features = binding.get_host_cpu_features().flatten() if config.ENABLE_AVX else ""
_FEATURES = set(_features.split(","))

# A tile is TILE_ROWS x 3 vectors of sums, which with its operands fills the registers: sixteen of
# 32 bytes (AVX2), thirty-two of 64 (AVX-512), or thirty-two of 16 taken in pairs (NEON).
VECTOR_BYTES = 64 if "+avx512bw" in _FEATURES else 32
LANES = VECTOR_BYTES // 8
TILE_ROWS = LANES

# Multiplies 16-bit pairs and adds each pair's products, at twice the rate of float32.
PAIR_PRODUCT = (
    "llvm.x86.avx512.pmaddw.d.512"
    if VECTOR_BYTES == 64
    else "llvm.x86.avx2.pmadd.wd"
    if "+avx2" in _FEATURES
    else None
)
# VNNI adds pairs' products to a sum in one instruction, and does the same for four 8-bit values.
_HAS_VNNI = ("+avx512vnni" if VECTOR_BYTES == 64 else "+avxvnni") in _FEATURES
VNNI = f"llvm.x86.avx512.{{}}.{8 * VECTOR_BYTES}" if _HAS_VNNI else None
# Elsewhere the platform's BLAS may have matrix hardware that LLVM vectors do not reach.
TUNED = PAIR_PRODUCT is not None
# The time of a cross-product in each arithmetic, beside float64's.
_PAIR_COST = 0.36 if VNNI else 0.5 if TUNED else 1.0
PRODUCT_COST: dict[Any, float] = {
    np.float64: 1.0,
    np.float32: 0.53 if TUNED else 1.0,
    np.int16: _PAIR_COST,
    np.int8: 0.16 if VNNI else 0.8 * _PAIR_COST,
}


# Numba watches only a kernel's own file, but a kernel holds code from the others in this folder.
_SOURCES = crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("[a-z]*.py")))))


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Processes that save at the same moment can give two signatures the same file.
        found = super().load_overload(sig, target_context)
        return found if found is not None and found.signature.args == sig else None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs the next process a compilation, and no more
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, without the GIL, and keep the result where some folder is writable."""
    function.__qualname__ += f"_{_SOURCES:08x}"  # which names the cache's files
    compiled: Callable[..., Any] = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)  # type: ignore[attr-defined]
    return compiled
