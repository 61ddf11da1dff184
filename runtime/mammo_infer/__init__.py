"""Find and classify breast masses: `Model.load().predict("image.dcm")`."""

from typing import TYPE_CHECKING

from mammo_infer.errors import MammoError
from mammo_infer.geometry import Box
from mammo_infer.result import Finding, Result
from mammo_infer.two_views import combine_views

if TYPE_CHECKING:
    from mammo_infer.model import Model

__all__ = ["Box", "Finding", "MammoError", "Model", "Result", "combine_views"]


def __getattr__(name: str) -> object:
    if name == "Model":  # on first use, so that `--help` needs no NumPy
        from mammo_infer.model import Model

        return Model
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
