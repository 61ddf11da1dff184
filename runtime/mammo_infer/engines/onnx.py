"""ONNX Runtime, on the CPU or through another of its providers."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from mammo_infer.domain.errors import MissingExtraError, UsageError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it would report to its maker, and reads this only on import
try:
    import onnxruntime
except ModuleNotFoundError as error:
    raise MissingExtraError("the ONNX engine", "onnx") from error
except ImportError as error:
    raise UsageError(f"ONNX Runtime does not load; is it built for NumPy {np.__version__}? See docs/edge.md") from error

_CPU = ("CPUExecutionProvider",)


def find_providers(names: Sequence[str]) -> tuple[str, ...]:
    """Full names, from any letter case and from short ones such as `cuda`."""
    available = onnxruntime.get_available_providers()
    spellings = {spelling.lower(): full for full in available for spelling in (full, full.split("Execution")[0])}
    for name in names:
        if name.lower() not in spellings:
            raise UsageError(
                f"this ONNX Runtime has no provider {name!r}, only {', '.join(available)}; install a build that has it"
            )
    return tuple(dict.fromkeys(spellings[name.lower()] for name in names)) or _CPU


class Engine:
    def __init__(self, content: bytes, threads: int, providers: Sequence[str] = _CPU) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        if tuple(providers) == _CPU:  # its int8 kernels overflow on x86 processors that lack VNNI
            options.add_session_config_entry("session.disable_quant_qdq", "1")
        # By default it would go on with the CPU, after a warning, when a provider fails to start or to run.
        self._providers = list(providers)
        with self._blaming_the_provider("did not start"):
            self._session = onnxruntime.InferenceSession(content, options, self._providers, enable_fallback=False)
            if failed := [name for name in providers if name not in self._session.get_providers()]:
                raise RuntimeError(f"{failed[0]} is not in use")
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._takes_one = self._session.get_inputs()[0].shape[0] == 1

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        arrays = {name: np.ascontiguousarray(array, np.float32) for name, array in inputs.items()}
        rows = range(len(next(iter(arrays.values()))))
        batches = (
            [{name: array[row, None] for name, array in arrays.items()} for row in rows]
            if self._takes_one
            else [arrays]
        )
        with self._blaming_the_provider("failed"):
            parts = [self._session.run(None, batch) for batch in batches]
        return {
            name: np.concatenate([np.atleast_1d(each) for each in values])
            for name, *values in zip(self._outputs, *parts, strict=True)
        }

    @contextmanager
    def _blaming_the_provider(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ONNX Runtime's share no root
            if self._providers == list(_CPU):
                raise
            raise UsageError(
                f"{', '.join(self._providers)} {what} ({error}); check its driver and libraries"
            ) from error
