"""Read a Keras model, of version 2 or 3, as float TFLite."""

import json
import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from mammo_export.int8.float_graph import to_tflite
from mammo_export.networks.framework import keras, tf
from mammo_export.outside.inputs import InputShape, Size, check_one_output
from mammo_export.workspace.errors import ModelError

_OWN_MODULES = ("keras", "tf_keras")


def keras_to_tflite(path: Path, size: Size | None) -> bytes:
    try:
        version, config = _description(path)
    except (KeyError, OSError, ValueError, zipfile.BadZipFile) as error:
        raise ModelError(
            "it holds no whole Keras model, or is damaged; save it with model.save('model.keras')"
        ) from error
    if foreign := sorted(set(_foreign_code(json.loads(config)["config"]))):
        raise ModelError(
            f"it has Python code of its own ({', '.join(foreign)}), which is never run; "
            "export it with model.export('model.onnx', format='onnx'), or convert it to TFLite"
        )
    if re.search(r"mixed_b?float16", str(config)):
        raise ModelError("it computes in mixed precision; build it in float32, give it these weights, and save that")
    library = keras
    if not version.startswith("2."):
        os.environ["KERAS_BACKEND"] = "tensorflow"
        import keras as library  # type: ignore[no-redef]
    try:
        model = library.saving.load_model(path, compile=False, safe_mode=True)
        inputs, outputs = model.inputs, model.outputs
    except Exception as error:  # Keras raises many kinds
        raise ModelError(
            f"Keras can't load it; if it is an .h5 file, save it as .keras ({str(error).strip()[:200]})"
        ) from error
    shape = InputShape.of([tuple(each.shape) for each in inputs], size)
    check_one_output(len(outputs))
    forward = tf.function(lambda pixels: model(pixels, training=False), autograph=False)
    return to_tflite(forward.get_concrete_function(tf.TensorSpec((1, *shape.of_one_sample))))


def _description(path: Path) -> tuple[str, str | bytes]:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return str(file.attrs["keras_version"]), file.attrs["model_config"]
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("metadata.json"))["keras_version"], archive.read("config.json")


def _foreign_code(config: Any) -> Iterator[str]:
    """Keras 2 would run a Lambda layer's stored code, and import any module that a file names."""
    if isinstance(config, dict):
        module = config.get("module") or "keras"
        is_activation = module == "builtins" and config.get("class_name") == "function"
        if config.get("class_name") in ("Lambda", "__lambda__") or not (
            is_activation or module.split(".")[0] in _OWN_MODULES
        ):
            yield str(config.get("class_name"))
        config = [value for key, value in config.items() if key != "compile_config"]
    for each in config if isinstance(config, list) else ():
        yield from _foreign_code(each)
