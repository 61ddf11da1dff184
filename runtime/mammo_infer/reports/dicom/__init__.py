"""Results as DICOM objects that join the source's study. All of it needs the `clinic` extra."""

from importlib.util import find_spec

from mammo_infer.domain.errors import MissingExtraError


def require_extra(feature: str) -> None:
    if not (find_spec("highdicom") and find_spec("pynetdicom")):
        raise MissingExtraError(feature, "clinic")
