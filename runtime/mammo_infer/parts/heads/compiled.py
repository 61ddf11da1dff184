"""Trees that Treelite compiled to a shared library. This runs native code, so only a trusted bundle gets here."""

import ctypes
import platform
import sys
from pathlib import Path

import numpy as np


def native_target() -> str:
    """This machine's key among a head's files, such as `linux-aarch64`."""
    # A 32-bit Raspberry Pi OS runs on a kernel that reports aarch64.
    return f"{sys.platform}-{platform.machine()}" + ("" if sys.maxsize > 2**32 else "-32bit")


class CompiledTrees:
    def __init__(self, library: Path) -> None:
        loaded = ctypes.CDLL(str(library.resolve()))
        self._width = loaded.get_num_feature()
        self._predict = loaded.predict
        self._predict.argtypes = ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(ctypes.c_double)
        self._predict.restype = None

    def __call__(self, row: np.ndarray) -> float:
        if len(row) != self._width:
            raise ValueError(f"the compiled head takes {self._width} inputs, not {len(row)}")
        entries = np.array(row, np.float64)
        entries.view(np.int64)[np.isnan(row)] = -1  # an entry is a union, in which the integer -1 means missing
        margin = ctypes.c_double(0)
        self._predict(entries.ctypes.data, 1, ctypes.byref(margin))
        return margin.value
