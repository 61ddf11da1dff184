"""Every error that a user can cause. Each message names the cause and, if there is one, the way out."""


class MammoError(Exception):
    """The root of all errors that the runtime and the toolchain raise on purpose."""


class UsageError(MammoError):
    """An argument that makes no sense, alone or beside another."""


class BundleError(MammoError):
    """A bundle that is missing, damaged or too new."""


class ManifestError(MammoError):
    """A manifest, or one of its rows, that can't be understood."""


class UnreadableError(MammoError):
    """A file that can't be decoded. Its result has the status `error`."""


class OutOfScopeError(MammoError):
    """An input that the model can't judge. Its result has the status `refused`."""


class MissingExtraError(MammoError):
    """A feature whose optional dependencies are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra; in the project's folder, run: pip install \".[{extra}]\""
        )
