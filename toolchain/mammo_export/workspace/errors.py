"""The toolchain's errors."""

from mammo_infer.domain.errors import MammoError


class RecipeError(MammoError):
    """A recipe that can't be run as written."""


class DataError(MammoError):
    """Manifests that can be read, but not trained or tested on."""


class ExportError(MammoError):
    """A stage whose result is not fit to ship."""
