"""The toolchain's errors."""

from mammo_infer.domain.errors import MammoError


class RecipeError(MammoError):
    """A recipe that can't be run as written."""


class DataError(MammoError):
    """Manifests that can be read, but not trained or tested on."""


class ExportError(MammoError):
    """A stage whose result is not fit to ship."""


class ModelError(MammoError):
    """A model from elsewhere that can't be read, run or converted."""


class OperatorError(ModelError):
    """A network with operators that can't be converted."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(names)
        self.names = names

    def __str__(self) -> str:
        return f"can't convert the operator{'s' * (len(self.names) > 1)} {', '.join(self.names)}"
