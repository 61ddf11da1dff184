"""Every error that a user can cause. Each message names the cause and, if there is one, the way out."""

from typing import Literal

from mammo_infer.domain.facts import Facts


class MammoError(Exception):
    """The root of all errors that the runtime and the toolchain raise on purpose."""


class UsageError(MammoError):
    """An argument that makes no sense, alone or beside another."""


class BundleError(MammoError):
    """A bundle that is missing, damaged or too new."""


class ManifestError(MammoError):
    """A manifest, or one of its rows, that can't be understood."""


class InputError(MammoError):
    """One input that gets no probability. It becomes a result with this status, and does not stop the others."""

    status: Literal["refused", "error"]
    facts = Facts()


class UnreadableError(InputError):
    """A file that can't be decoded."""

    status = "error"


class OutOfScopeError(InputError):
    """An input that the model can't judge."""

    status = "refused"


class MissingExtraError(MammoError):
    """A feature whose optional dependencies are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra; in the project's folder, run: pip install \".[{extra}]\""
        )
