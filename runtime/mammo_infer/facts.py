"""What a file's tags say of its picture. Nothing here identifies a patient."""

from dataclasses import dataclass

MAMMOGRAM, ULTRASOUND = MODALITIES = "mammogram", "ultrasound"
SIDES = {"L": "left", "LEFT": "left", "R": "right", "RIGHT": "right"}


@dataclass(frozen=True)
class Facts:
    side: str | None = None
    view: str | None = None
    # Millimetres across and down a pixel.
    spacing: tuple[float, float] | None = None
    spacing_estimated: bool = False
    synthesized: bool = False
    modality: str | None = None  # "mammogram" or "ultrasound"
    names_the_breast: bool = False
    # Only for grouping, and never printed: a study's UID often holds its date, so this is a digest of it.
    study: str | None = None
