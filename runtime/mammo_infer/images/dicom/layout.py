"""How uncompressed samples are laid out (PS3.3 C.7.6.3). The header says, and their number and smoothness check it."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from mammo_infer.images.dicom.smoothness import (
    MARGIN,
    NOISE,
    carries_on,
    distance,
    has_edge,
    has_other_row_length,
    roughness,
)
from mammo_infer.images.dicom.tags import frame_count, text

# Pixel by pixel, plane by plane, or in pairs of pixels that share their chroma (YBR_FULL_422).
INTERLEAVED, PLANAR, PAIRED = range(3)


class Layout(NamedTuple):
    rows: int
    columns: int
    samples: int
    itemsize: int
    order: int = INTERLEAVED
    frames: int = 1

    @classmethod
    def stated(cls, dataset: Dataset) -> "Layout":
        samples, order = dataset.get("SamplesPerPixel") or 1, INTERLEAVED
        if samples == 3 and text(dataset, "PhotometricInterpretation").endswith("422"):
            order = PAIRED
        elif samples == 3 and dataset.get("PlanarConfiguration") == 1:
            order = PLANAR
        itemsize = ((dataset.get("BitsAllocated") or 8) + 7) // 8
        return cls(
            dataset.get("Rows") or 0, dataset.get("Columns") or 0, samples, itemsize, order, frame_count(dataset)
        )

    @classmethod
    def of(cls, picture: np.ndarray) -> "Layout":
        return cls(picture.shape[0], picture.shape[1], picture[0, 0].size, picture.itemsize)

    @property
    def step(self) -> int:
        """In samples, from one to its like on the right."""
        return {INTERLEAVED: self.samples, PLANAR: 1, PAIRED: 4}[self.order]

    @property
    def row_length(self) -> int:
        """In samples, from one to that below it."""
        return self.columns * {INTERLEAVED: self.samples, PLANAR: 1, PAIRED: 2}[self.order]

    @property
    def row_bytes(self) -> int:
        return self.row_length * self.itemsize

    @property
    def frame_bytes(self) -> int:
        return self.rows * self.row_bytes * (self.samples if self.order == PLANAR else 1)

    @property
    def total_bytes(self) -> int:
        return self.frames * self.frame_bytes

    def fills(self, size: int) -> bool:
        """An odd length is padded to an even one."""
        return size - self.total_bytes in (0, self.total_bytes % 2)

    def turned(self) -> "Layout":
        return self._replace(rows=self.columns, columns=self.rows)

    def picture(self, frame: np.ndarray) -> np.ndarray:
        """From one frame's samples: rows by columns, with any channels last."""
        if self.samples == 1:
            return frame.reshape(self.rows, self.columns)
        if self.order == PLANAR:
            return np.ascontiguousarray(np.moveaxis(frame.reshape(3, self.rows, self.columns), 0, -1))
        if self.order == PAIRED:
            frame = frame.reshape(-1, 4)[:, [0, 2, 3, 1, 2, 3]]
        return frame.reshape(self.rows, self.columns, 3)


def true_layout(content: bytes, dataset: Dataset, byte_order: str) -> Layout | None:
    """None if no layout accounts for the content."""
    stated = Layout.stated(dataset)

    def samples(layout: Layout) -> np.ndarray:
        return np.frombuffer(content, f"{byte_order}u{layout.itemsize}", len(content) // layout.itemsize)

    fitting = [
        layout
        for layout in _alternatives(stated, content)
        if stated.fills(len(content)) or _accounts_for(samples(layout), layout, stated)
    ]
    scores = {each: _score(samples(each)[: each.total_bytes // each.itemsize], each, stated) for each in fitting}
    if plausible := _plausible(scores):
        return min(plausible, key=lambda layout: (_contradictions(layout, dataset), scores[layout]))
    # The pixels are blank, noise or few, and so only their number speaks.
    sized = [layout for layout in fitting if layout[:4] == stated[:4] and _is_padded(content, layout)]
    return min(sized, key=lambda layout: _contradictions(layout, dataset), default=None)


def rearranged(picture: np.ndarray, was_in_planes: bool) -> np.ndarray:
    """A decoded picture, put right if its encoder believed a wrong header."""
    as_decoded = Layout.of(picture)
    interleaved = picture.reshape(-1).view(f"u{picture.itemsize}")
    planar = as_decoded._replace(order=PLANAR)
    layouts = [as_decoded, as_decoded.turned(), *[planar] * (picture.ndim == 3)]
    scores = {layout: _score(interleaved, layout, as_decoded) for layout in layouts}
    if was_in_planes and picture.ndim == 3:
        planes = np.moveaxis(picture, -1, 0).reshape(-1)
        if _plausible({each: _score(planes, each, planar) for each in (as_decoded, planar)}) == [as_decoded]:
            return as_decoded.picture(planes)
    plausible = _plausible(scores)
    return picture if not plausible or as_decoded in plausible else plausible[0].picture(picture.reshape(-1))


def _alternatives(stated: Layout, content: bytes) -> Iterator[Layout]:
    forms = (1, INTERLEAVED), (3, INTERLEAVED), (3, PLANAR), (3, PAIRED)
    for (samples, order), itemsize in product(forms, sorted({1, 2, stated.itemsize} & {1, 2, 4})):
        layout = stated._replace(samples=samples, itemsize=itemsize, order=order)
        if order == PAIRED and (itemsize > 1 or stated.samples == 1 or stated.rows * stated.columns % 2):
            continue
        is_as_stated = (samples, itemsize) == (stated.samples, stated.itemsize)
        if is_as_stated and not _is_padded(content, layout):
            layout = layout._replace(frames=len(content) // layout.frame_bytes)
        # Two faults at once would explain almost any length.
        if layout.frames and layout.fills(len(content)):
            yield from dict.fromkeys((layout, layout.turned()))
        elif is_as_stated and layout.frames == stated.frames:
            yield layout


def _is_padded(content: bytes, layout: Layout) -> bool:
    """Whether it holds the layout, and then one value at most."""
    rest = np.frombuffer(content, np.uint8)[layout.total_bytes :]
    return len(content) >= layout.total_bytes and (not rest.size or bool(rest.min() == rest.max()))


def _score(samples: np.ndarray, layout: Layout, stated: Layout | None = None) -> float:
    """Its roughness. A row length that is not the stated one counts only if longer and shorter ones are rougher."""
    row, own = layout.row_length, roughness(samples, layout.row_length)
    if own >= NOISE or (stated and layout.row_bytes == stated.row_bytes):
        return own
    if layout.order == PLANAR and roughness(samples, 1) > MARGIN * roughness(samples, 3):
        return 1  # neighbours are of different channels
    is_turned = stated and (layout.rows, layout.columns) == (stated.columns, stated.rows)
    # A picture that is nearly square is only a little sheared by a swap, but its rows end in the wrong places.
    is_sure = is_turned and has_edge(samples, row, layout.step)
    aside = layout.step * (row // layout.step // 8)
    if any(roughness(samples, row + shift) <= MARGIN * own for shift in (-aside, aside)):
        return 1
    return own / MARGIN if is_sure else own


def _plausible(scores: dict[Layout, float]) -> list[Layout]:
    """Those with the smoothest rows. Three true rows taken as one are smooth too, so multiples are left out."""
    best = min(scores.values(), default=1)
    lengths = {layout.row_bytes for layout, score in scores.items() if score <= MARGIN * best and best < NOISE}
    shortest = {length for length in lengths if not any(length % other == 0 for other in lengths - {length})}
    return [layout for layout in scores if layout.row_bytes in shortest]


def _accounts_for(samples: np.ndarray, layout: Layout, stated: Layout) -> bool:
    """False if the length that the header doesn't explain is more likely to come from a wrong height or width."""
    row, end = layout.row_length, layout.total_bytes // layout.itemsize
    if has_other_row_length(samples[:end], row, layout.step) or roughness(samples[end:], row) < NOISE:
        return False
    wider, left_over = divmod(len(samples) * row, end)  # a row length that would use every sample
    if wider % row and not left_over and roughness(samples, wider) < min(NOISE, MARGIN * roughness(samples, row)):
        return False
    if layout.itemsize < stated.itemsize:  # or is every other sample the high half of a deeper one?
        return roughness(samples, layout.step) < MARGIN * roughness(samples, 2 * layout.step)
    if layout.itemsize == 2 > stated.itemsize:  # or are its two bytes two neighbouring pixels?
        first, second = samples.view(np.uint8).reshape(-1, 2)[::7].T
        return not 0 < distance(first, second) < NOISE * min(distance(each, each[::-1]) for each in (first, second))
    if layout.frames > stated.frames or (layout.order == PLANAR and stated.samples == 1):
        return not carries_on(samples, layout.rows * row, row)
    return True


def _contradictions(layout: Layout, dataset: Dataset) -> int:
    stated = Layout.stated(dataset)
    is_tagged_as_colour = text(dataset, "PhotometricInterpretation").startswith(("RGB", "YBR"))
    return (
        sum(ours != theirs for ours, theirs in zip(layout, stated, strict=True))
        + (is_tagged_as_colour != (layout.samples == 3))
        + (dataset.get("PlanarConfiguration") == 1 and layout.order != PLANAR)
        # A count that is given was counted; one that is absent says little.
        + 2 * (layout.frames != stated.frames > 1)
    )
