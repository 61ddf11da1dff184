"""Inference engines behind one call: float arrays in, float arrays out, by name."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from mammo_infer.bundle import Part
from mammo_infer.errors import UsageError

if TYPE_CHECKING:
    import numpy as np

# Each engine's module, and the key of its file among a part's files.
ENGINES = {"litert": "tflite", "onnx": "onnx"}


class Network(Protocol):
    def __call__(self, **inputs: "np.ndarray") -> "dict[str, np.ndarray]": ...


@dataclass(frozen=True)
class EngineChoice:
    name: str = "litert"
    threads: int = 1

    def __post_init__(self) -> None:
        if self.name not in ENGINES or self.threads < 1:
            raise UsageError(f"the engine is {' or '.join(ENGINES)}, with at least one thread")

    def load(self, part: Part) -> Network:
        network: Network = import_module(f"{__name__}.{self.name}").Engine(part.read(ENGINES[self.name]), self.threads)
        return network
