"""A model from elsewhere as float TFLite, proved to answer as it did."""

import numpy as np

from mammo_export.outside.model import OutsideModel
from mammo_export.outside.onnx_files import onnx_to_tflite, unusual_operators
from mammo_export.outside.tflite_files import read_tflite
from mammo_export.workspace.errors import ModelError, OperatorError
from mammo_infer.engines.litert import Engine
from mammo_infer.engines.quiet import stderr_to
from mammo_infer.parts.imported import PIXELS, SCORES

_TOLERANCE = 5e-3
_MISTAKEN_AXES = "; onnx2tf can mistake two axes that are equally long, so try another size of picture"


def as_tflite(model: OutsideModel) -> OutsideModel:
    if model.engine == "litert":
        return model
    suspects = unusual_operators(model.content)
    converted = onnx_to_tflite(model.content, model.shape.channels_first)
    try:
        content, shape, _ = read_tflite(converted, None)
    except OperatorError as error:
        if suspects:
            raise ModelError(f"{OperatorError(suspects)}: TFLite would need {', '.join(error.names)}") from error
        raise
    pictures = model.shape.clouds(3)
    is_turned = model.shape.channels_first != shape.channels_first
    with stderr_to():
        got = Engine(content, 1)(**{PIXELS: np.moveaxis(pictures, 1, -1) if is_turned else pictures})
    wanted = model.network(**{PIXELS: pictures})[SCORES].ravel()
    if not np.allclose(got[SCORES].ravel(), wanted, rtol=0, atol=_TOLERANCE * max(np.abs(wanted).max(), 1)):
        cause = f"; the likely cause is its {', '.join(suspects)}" if suspects else _MISTAKEN_AXES
        raise ModelError(f"it answers differently once it is converted to TFLite{cause}")
    return OutsideModel(model.name, "litert", content, shape, model.usage)
