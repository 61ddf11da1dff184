"""ONNX Runtime on the CPU."""

import numpy as np

from mammo_infer.errors import MissingExtraError


class Engine:
    def __init__(self, content: bytes, threads: int) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise MissingExtraError("the ONNX engine", "onnx") from error
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # ONNX Runtime's fused 8-bit kernels saturate on x86 processors that lack VNNI.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        values = self._session.run(
            None, {name: np.ascontiguousarray(array, np.float32) for name, array in inputs.items()}
        )
        return dict(zip(self._outputs, values, strict=True))
