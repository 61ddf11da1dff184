"""What a file's tags say of its picture. Nothing here identifies a patient."""

from dataclasses import dataclass, replace

_SIDES = {"L": "left", "LT": "left", "LEFT": "left", "R": "right", "RT": "right", "RIGHT": "right"}


@dataclass(frozen=True)
class Facts:
    side: str | None = None
    view: str | None = None
    # Millimetres across and down a pixel.
    spacing: tuple[float, float] | None = None
    spacing_estimated: bool = False
    synthesized: bool = False
    # DICOM's own, such as MG, or empty if the file does not say. It is only looked up, and never printed.
    modality_code: str = ""
    names_the_breast: bool = False
    # Only for grouping, and never printed: a study's UID often holds its date, so this is a digest of it.
    study: str | None = None
    patient: str | None = None  # a digest too, of the id or else of the name

    def of_the_picture(self) -> "Facts":
        """Without whose it is, which a de-identified copy does not share."""
        return replace(self, study=None, patient=None)


def parse_side(written: str) -> str | None:
    """`left` or `right`, from a tag or a table's cell."""
    return _SIDES.get(written.strip().upper())
