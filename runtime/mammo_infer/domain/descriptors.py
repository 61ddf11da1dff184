"""What a radiologist says of a mass, as people type it and as the network reads it."""

import re
from dataclasses import dataclass, fields

from mammo_infer.domain.errors import UsageError

SHAPES = (
    "ROUND",
    "OVAL",
    "LOBULATED",
    "IRREGULAR",
    "ARCHITECTURAL_DISTORTION",
    "LYMPH_NODE",
    "ASYMMETRIC_BREAST_TISSUE",
    "FOCAL_ASYMMETRIC_DENSITY",
)
MARGINS = ("CIRCUMSCRIBED", "OBSCURED", "MICROLOBULATED", "ILL_DEFINED", "SPICULATED")
BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null"})

# BI-RADS renamed these after the training data was labelled.
_SYNONYMS = {
    "LOBULAR": "LOBULATED",
    "INDISTINCT": "ILL_DEFINED",
    "FOCAL_ASYMMETRY": "FOCAL_ASYMMETRIC_DENSITY",
}
# CBIS-DDSM writes 0 for an unknown density or subtlety.
_DENSITIES = {"0": None, "1": 1, "2": 2, "3": 3, "4": 4, "a": 1, "b": 2, "c": 3, "d": 4}
_SUBTLETIES = {"0": None, "1": 1, "2": 2, "3": 3, "4": 4, "5": 5}
_ASSESSMENTS = {"0": 0, "1": 1, "2": 2, "3": 3, "4": 4, "4a": 4, "4b": 4, "4c": 4, "5": 5, "6": 6}


@dataclass(frozen=True)
class Descriptors:
    """Any of them may be missing. Build one with `parse`, which checks the values."""

    shape: tuple[str, ...] = ()
    margins: tuple[str, ...] = ()
    density: int | None = None
    assessment: int | None = None
    subtlety: int | None = None

    @classmethod
    def parse(
        cls,
        shape: str | int | None = None,
        margins: str | int | None = None,
        density: str | int | None = None,
        assessment: str | int | None = None,
        subtlety: str | int | None = None,
    ) -> "Descriptors":
        return cls(
            _terms("shape", shape, SHAPES),
            _terms("margins", margins, MARGINS),
            _grade("density", density, _DENSITIES, "1-4 or A-D"),
            _grade("assessment", assessment, _ASSESSMENTS, "0-6, 4a, 4b or 4c"),
            _grade("subtlety", subtlety, _SUBTLETIES, "1-5"),
        )

    def __bool__(self) -> bool:
        return self != Descriptors()

    @property
    def describe_the_mass(self) -> bool:
        """Density and subtlety say too little of malignancy to count."""
        return bool(self.shape or self.margins or self.assessment)

    def only(self, names: "tuple[str, ...] | list[str]") -> "Descriptors":
        return Descriptors(**{name: getattr(self, name) for name in names})

    def encode(self) -> list[bool]:
        """Multi-hot terms and thermometer-coded grades. A missing descriptor is all zeros."""
        return [
            *(term in self.shape for term in SHAPES),
            *(term in self.margins for term in MARGINS),
            *((self.density or 0) >= grade for grade in range(1, 5)),
            self.assessment == 0,  # "incomplete" is not the low end of the scale
            *((self.assessment or 0) >= grade for grade in range(1, 6)),
            *((self.subtlety or 0) >= grade for grade in range(1, 6)),
        ]


NO_DESCRIPTORS = Descriptors()
DESCRIPTOR_NAMES = tuple(field.name for field in fields(Descriptors))
# The descriptor behind each encoded value.
ENCODED_NAMES = (
    *["shape"] * len(SHAPES),
    *["margins"] * len(MARGINS),
    *["density"] * 4,
    *["assessment"] * 6,
    *["subtlety"] * 5,
)
ENCODED_WIDTH = len(ENCODED_NAMES)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.upper())


def _terms(name: str, text: str | int | None, valid: tuple[str, ...]) -> tuple[str, ...]:
    if text is None or str(text).strip().lower() in BLANKS:
        return ()
    # A hyphen joins both the words of one term and two terms, so match on letters alone.
    spellings = {_letters(term): term for term in valid}
    spellings |= {_letters(word): term for word, term in _SYNONYMS.items() if term in valid}
    letters = _letters(str(text))
    found = re.findall("|".join(spellings), letters)
    if not found or "".join(found) != letters:
        raise UsageError(f"unknown {name} {text!r}; use one or more of {', '.join(valid)}")
    terms = {spellings[word] for word in found}
    return tuple(term for term in valid if term in terms)


def _grade(
    name: str, value: str | int | None, grades: "dict[str, int | None] | dict[str, int]", valid: str
) -> int | None:
    text = "" if value is None else str(value).strip().lower()
    if text in BLANKS:
        return None
    text = re.sub(r"[.,]0+$", "", text)  # a spreadsheet's 3.0
    if text not in grades:
        raise UsageError(f"unknown {name} {value!r}; use {valid}")
    return grades[text]
