"""Find and classify breast masses: `mammo_infer.analyse("image.dcm")`."""

from importlib import import_module
from typing import TYPE_CHECKING

from mammo_infer.analysis.two_views import combine_views
from mammo_infer.domain.errors import MammoError
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.result import Finding, Result

if TYPE_CHECKING:
    from mammo_infer.analysis.api import analyse
    from mammo_infer.analysis.model import Model

__all__ = ["Box", "Finding", "MammoError", "Model", "Result", "analyse", "combine_views"]
# Imported on first use, so that `--help` needs no NumPy.
_HEAVY = {"Model": "analysis.model", "analyse": "analysis.api"}


def __getattr__(name: str) -> object:
    if name not in _HEAVY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HEAVY[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HEAVY]
