"""Open a model's file, by what it holds and not by its name."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mammo_export.outside.inputs import Ending, InputShape, Size
from mammo_export.outside.model import OutsideModel, Usage
from mammo_export.workspace.errors import ModelError
from mammo_export.workspace.opening import open_bundle
from mammo_infer.parts.imported import ImportedNetwork, ImportedSettings

MAX_BYTES = 2_000_000_000  # neither ONNX nor TFLite holds more in one piece
_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".joblib")
_FROM_PYTORCH = (
    "From PyTorch, export it as ONNX: torch.onnx.export(model.eval(), (torch.zeros(1, CHANNELS, HEIGHT, WIDTH),), "
    '"model.onnx")'
)


@contextmanager
def blaming(name: str | Path) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{name}: {error}") from error


def read_model(path: Path, usage: Usage, size: Size | None = None) -> OutsideModel:
    with blaming(path):
        engine, content, shape, ending = _read(path, size)
        return OutsideModel(path.name, engine, content, shape, usage).checked(ending)


def read_teacher(path: Path, usage: Usage, size: Size | None = None) -> OutsideModel:
    """A model's file, or a bundle that `quantize` made, which knows how its model is fed."""
    if not path.is_dir():
        return read_model(path, usage, size)
    bundle = open_bundle(str(path))
    if (part := bundle.mass_parts["features"]).kind != ImportedNetwork.kind:
        raise ModelError(f"{path}: not a bundle that `quantize` made; to go on from this one, use --from")
    settings = part.settings(ImportedSettings)
    fed = settings.feeding
    shape = InputShape(fed.height, fed.width, len(fed.mean), fed.channels_first)
    usage = Usage.of(settings)
    return OutsideModel(bundle.index.name, "onnx", part.read("onnx"), shape, usage)


def _read(path: Path, size: Size | None) -> tuple[str, bytes, InputShape, Ending | None]:
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"it is over the limit of {MAX_BYTES // 10**9} GB")
    with path.open("rb") as file:
        start = file.read(16)
    members = zipfile.ZipFile(path).namelist() if start.startswith(b"PK") and zipfile.is_zipfile(path) else []
    is_tflite = start[4:8] == b"TFL3"
    is_pickle = (
        start[:1] == b"\x80" or path.suffix.lower() in _PICKLE_SUFFIXES or any(".pkl" in each for each in members)
    )
    if is_pickle and not is_tflite:
        raise ModelError(f"a pickle, which is never opened, since loading one runs its code. {_FROM_PYTORCH}")
    if path.suffix.lower() == ".safetensors":
        raise ModelError(f"weights without their network. {_FROM_PYTORCH}")
    is_keras = start.startswith((b"PK", b"\x89HDF"))
    if not (is_tflite or is_keras):
        from mammo_export.outside.onnx_files import read_onnx

        return "onnx", *read_onnx(path, size)

    from mammo_export.outside.keras_files import keras_to_tflite
    from mammo_export.outside.tflite_files import read_tflite

    return "litert", *read_tflite(path.read_bytes() if is_tflite else keras_to_tflite(path, size), size)
