"""LiteRT, which hands the graph to XNNPACK by default."""

import threading

import numpy as np
from ai_edge_litert.interpreter import Interpreter


class Engine:
    def __init__(self, content: bytes, threads: int) -> None:
        self._interpreter = Interpreter(model_content=content, num_threads=threads)
        self._interpreter.allocate_tensors()
        self._inputs = self._interpreter.get_input_details()
        self._outputs = self._interpreter.get_output_details()
        self._lock = threading.Lock()  # an interpreter has one set of buffers

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        with self._lock:
            for tensor in self._inputs:
                scale, zero = tensor["quantization"]
                steps = np.rint(inputs[tensor["name"]] / scale) + zero
                self._interpreter.set_tensor(tensor["index"], steps.clip(-128, 127).astype(np.int8))
            self._interpreter.invoke()
            outputs = {}
            for tensor in self._outputs:
                scale, zero = tensor["quantization"]
                outputs[tensor["name"]] = (
                    self._interpreter.get_tensor(tensor["index"]).astype(np.float32) - zero
                ) * scale
            return outputs
