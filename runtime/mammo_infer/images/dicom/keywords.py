"""Of text that de-identifying took away, put back the keywords that decide how the image is judged.

No rule is known here. The text is blanked, piece by piece, for as long as the caller's rules come to the same end.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pydicom import DataElement, Dataset, config
from pydicom.tag import BaseTag

from mammo_infer.domain.errors import OutOfScopeError


@dataclass(frozen=True)
class LostText:
    dataset: Dataset
    tag: BaseTag
    vr: str
    text: str
    replacement: DataElement | None

    def put(self, text: str) -> None:
        self.dataset[self.tag] = DataElement(self.tag, self.vr, text, validation_mode=config.IGNORE)

    def take_out(self) -> None:
        del self.dataset[self.tag]
        if self.replacement is not None:
            self.dataset.add(self.replacement)


def restore_keywords(lost: list[LostText], is_judged_alike: Callable[[], bool]) -> bool:
    """Returns whether any were needed."""
    if is_judged_alike():
        return False
    for each in lost:
        each.put(each.text)
    if not is_judged_alike():
        raise OutOfScopeError("without its identifying tags, it would not be judged as it is now")
    for each in lost:
        each.take_out()
        if not is_judged_alike():
            _put_least(each, is_judged_alike)
    return True


def _put_least(lost: LostText, is_judged_alike: Callable[[], bool]) -> None:
    """Words go first, and then letters, since a keyword may be only the start of a name."""
    text, before = lost.text, None
    while text != before:
        before = text
        for piece in (r"[^\W_]+", r"\S"):
            for match in reversed(list(re.finditer(piece, text))):
                shorter = f"{text[: match.start()]} {text[match.end() :].lstrip()}"
                lost.put(" ".join(shorter.split()))
                text = shorter if is_judged_alike() else text
    lost.put(" ".join(text.split()))
    if not is_judged_alike():  # a rule counts the spaces
        lost.put(text)
