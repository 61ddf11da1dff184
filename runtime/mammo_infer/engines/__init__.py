"""Inference engines behind one call: float arrays in, float arrays out, by name."""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from mammo_infer.domain.errors import UsageError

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
    providers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.name not in ENGINES or not isinstance(self.threads, int) or self.threads < 1:
            raise UsageError(f"the engine is {' or '.join(ENGINES)}, with at least one thread")
        if self.providers and self.name != "onnx":
            raise UsageError("a provider belongs to ONNX Runtime; add --engine onnx")

    def resolved(self) -> "EngineChoice":
        """With the providers' full names. One that this ONNX Runtime lacks is an error."""
        if self.name != "onnx":
            return self
        from mammo_infer.engines.onnx import find_providers

        return replace(self, providers=find_providers(self.providers))

    @property
    def file_key(self) -> str:
        return ENGINES[self.name]

    def load(self, content: bytes) -> Network:
        engine = import_module(f"{__name__}.{self.name}").Engine
        options = {"providers": self.providers} if self.providers else {}
        network: Network = engine(content, self.threads, **options)
        return network

    def __str__(self) -> str:
        return f"ONNX Runtime with {', '.join(self.providers)}" if self.name == "onnx" else "LiteRT with XNNPACK"
