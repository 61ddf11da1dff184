"""LiteRT, which hands the graph to XNNPACK by default."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter


class Engine:
    def __init__(self, content: bytes, threads: int) -> None:
        self._content, self._threads = content, threads
        # An interpreter has one set of buffers, so each caller that runs at the same time needs its own.
        self._idle = [self._new_interpreter()]
        self._inputs = self._idle[0].get_input_details()
        self._outputs = self._idle[0].get_output_details()

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        try:
            interpreter = self._idle.pop()
        except IndexError:
            interpreter = self._new_interpreter()
        for tensor in self._inputs:
            scale, zero = tensor["quantization"]
            steps = np.rint(inputs[tensor["name"]] / scale) + zero
            interpreter.set_tensor(tensor["index"], steps.clip(-128, 127).astype(np.int8))
        interpreter.invoke()
        outputs = {}
        for tensor in self._outputs:
            scale, zero = tensor["quantization"]
            outputs[tensor["name"]] = (interpreter.get_tensor(tensor["index"]).astype(np.float32) - zero) * scale
        self._idle.append(interpreter)
        return outputs

    def _new_interpreter(self) -> Interpreter:
        interpreter = Interpreter(model_content=self._content, num_threads=self._threads)
        interpreter.allocate_tensors()
        return interpreter
