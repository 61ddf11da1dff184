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
    delegate: str | None = None  # a library that LiteRT hands the networks to

    def __post_init__(self) -> None:
        if self.name not in ENGINES or not isinstance(self.threads, int) or self.threads < 1:
            raise UsageError(f"the engine is {' or '.join(ENGINES)}, with at least one thread")
        if self.providers and self.name != "onnx":
            raise UsageError("a provider belongs to ONNX Runtime; add --engine onnx")
        if self.delegate is not None and self.name != "litert":
            raise UsageError("a delegate belongs to LiteRT; drop --engine onnx, or use --provider")

    def resolved(self) -> "EngineChoice":
        """With the providers' full names. One that this ONNX Runtime lacks is an error, as is a broken delegate."""
        if self.delegate is not None:
            from mammo_infer.engines.litert import find_delegate

            find_delegate(self.delegate)
        if self.name != "onnx":
            return self
        from mammo_infer.engines.onnx import find_providers

        return replace(self, providers=find_providers(self.providers))

    @property
    def file_key(self) -> str:
        return ENGINES[self.name]

    def load(self, content: bytes) -> Network:
        engine = import_module(f"{__name__}.{self.name}").Engine
        options = {name: value for name in ("providers", "delegate") if (value := getattr(self, name))}
        network: Network = engine(content, self.threads, **options)
        return network

    def __str__(self) -> str:
        if self.name == "onnx":
            return f"ONNX Runtime with {', '.join(self.providers)}"
        return f"LiteRT with {self.delegate or 'XNNPACK'}"
