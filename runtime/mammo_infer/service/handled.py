"""What the analyst's process makes of an image."""

from typing import NamedTuple


class HandledImage(NamedTuple):
    """`words` go to the log, so they hold nothing of the patient, not even the result."""

    words: str
    files: tuple[tuple[str, bytes], ...] = ()


UNREPORTABLE = HandledImage("set aside: its header is too damaged for a report to join its study")
