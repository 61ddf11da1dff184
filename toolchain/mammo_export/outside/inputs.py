"""A model's two ends: what shape of picture it takes, and what it makes of its logits."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mammo_export.workspace.errors import ModelError

MAX_SIDE = 4096
_CHANNELS = (1, 3)
Size = tuple[int, int]


class InputShape(NamedTuple):
    height: int
    width: int
    channels: int
    channels_first: bool

    @classmethod
    def of(cls, inputs: Sequence[Sequence[int | None]], size: Size | None) -> "InputShape":
        """From the shapes that a file declares, with None for a length that it leaves open."""
        if len(inputs) != 1:
            raise ModelError(f"it has {len(inputs)} inputs, but only a picture can be given to it")
        [shape] = inputs
        if len(shape) != 4 or (shape[1] in _CHANNELS) == (shape[3] in _CHANNELS):
            raise ModelError(
                f"its input has the shape {list(shape)}; it must be a batch of pictures with one channel or three, "
                "as [batch, channels, height, width] or [batch, height, width, channels]"
            )
        if shape[0] not in (None, 1):
            raise ModelError(f"it takes only batches of {shape[0]}; export it with a batch of 1, or of any size")
        first = shape[1] in _CHANNELS
        declared = shape[2:] if first else shape[1:3]
        if size and any(own not in (None, asked) for own, asked in zip(declared, size, strict=True)):
            raise ModelError(f"it takes {declared[0]}x{declared[1]} px and no other size; leave out --size")
        height, width = size or declared
        if not height or not width:
            raise ModelError("it takes any size of picture; give the one that it was trained on, as in --size 224")
        if max(height, width) > MAX_SIDE:
            raise ModelError(f"it takes {height}x{width} px, which is over the limit of {MAX_SIDE} on a side")
        return cls(height, width, int(shape[1 if first else 3] or 0), first)

    @property
    def of_one_sample(self) -> tuple[int, int, int]:
        return (
            (self.channels, self.height, self.width)
            if self.channels_first
            else (self.height, self.width, self.channels)
        )

    def clouds(self, count: int) -> np.ndarray:
        """Pictures to try a model on. They are smooth, since on white noise a trained network magnifies rounding."""
        coarse = np.random.default_rng(0).normal(0, 0.7, (count, self.channels, 6, 6)).astype(np.float32)
        pictures = np.array([[cv2.resize(plane, (self.width, self.height)) for plane in each] for each in coarse])
        return pictures if self.channels_first else np.moveaxis(pictures, 1, -1)


def check_one_output(count: int) -> None:
    if count != 1:
        raise ModelError(f"it has {count} outputs; export it with only the one that scores malignancy")


class Ending(NamedTuple):
    """What turned a model's logits into its output, and was cut off. `whole` is the model with it."""

    kind: str
    whole: bytes
