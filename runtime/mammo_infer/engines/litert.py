"""LiteRT, which hands the graph to XNNPACK, after any delegate for an accelerator has taken its part."""

import ctypes
import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Delegate, Interpreter, load_delegate

from mammo_infer.domain.errors import UsageError

_ACCELERATOR = Lock()  # a delegate need not be safe for threads


@cache
def find_delegate(library: str) -> Delegate:
    """By its path, or by a name that the system's loader finds, such as libedgetpu.so.1."""
    path = os.path.abspath(library) if os.path.isfile(library) else library
    try:
        is_delegate = hasattr(ctypes.CDLL(path), "tflite_plugin_create_delegate")
    except OSError as error:
        raise UsageError(f"can't load the delegate {library} ({error}); give its library's path or name") from error
    if not is_delegate:
        raise UsageError(f"can't load the delegate {library}: it is no LiteRT delegate, having no function to make one")
    try:
        return load_delegate(path)
    except ValueError as error:
        said = "".join(str(error).splitlines()[1:]) or "it gave no reason"
        raise UsageError(f"the delegate {library} did not start ({said}); check its device and driver") from error


class Engine:
    def __init__(self, content: bytes, threads: int, delegate: str | None = None) -> None:
        self._content, self._threads, self._delegate = content, threads, delegate
        self._turn: AbstractContextManager[object] = _ACCELERATOR if delegate else nullcontext()
        # An interpreter has one set of buffers, so each caller that runs at the same time needs its own.
        with self._turn:
            self._idle = [self._new_interpreter()]
        self._inputs = self._idle[0].get_input_details()
        self._outputs = self._idle[0].get_output_details()

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Any number of whole batches."""
        stored = [(tensor["index"], _stored(inputs[tensor["name"]], tensor)) for tensor in self._inputs]
        batch, parts = self._inputs[0]["shape"][0], []
        with self._turn:
            try:
                interpreter = self._idle.pop()
            except IndexError:
                interpreter = self._new_interpreter()
            for start in range(0, len(stored[0][1]), batch):
                for index, values in stored:
                    interpreter.set_tensor(index, values[start : start + batch])
                interpreter.invoke()
                parts.append([interpreter.get_tensor(tensor["index"]) for tensor in self._outputs])
            self._idle.append(interpreter)
        joined = map(np.concatenate, zip(*parts, strict=True))
        return {tensor["name"]: _real(values, tensor) for tensor, values in zip(self._outputs, joined, strict=True)}

    def _new_interpreter(self) -> Interpreter:
        delegates = [find_delegate(self._delegate)] if self._delegate else None
        try:
            interpreter = Interpreter(
                model_content=self._content, num_threads=self._threads, experimental_delegates=delegates
            )
            interpreter.allocate_tensors()
        except RuntimeError as error:
            if self._delegate:
                raise UsageError(
                    f"the delegate {self._delegate} can't take this bundle's networks ({error})"
                ) from error
            if "edgetpu-custom-op" in str(error):
                raise UsageError("this bundle was compiled for an Edge TPU; add --delegate libedgetpu.so.1") from error
            raise
        return interpreter


def _stored(values: np.ndarray, tensor: dict[str, Any]) -> np.ndarray:
    scale, zero = tensor["quantization"]
    return ((np.rint(values / scale) + zero).clip(-128, 127) if scale else values).astype(tensor["dtype"])


def _real(values: np.ndarray, tensor: dict[str, Any]) -> np.ndarray:
    scale, zero = tensor["quantization"]
    return (values.astype(np.float32) - zero) * scale if scale else values
