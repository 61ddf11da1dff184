"""The ultrasound finder. A lesion may fill the picture or be a speck, so it is outlined rather than pointed at."""

import cv2
import numpy as np

from mammo_infer.domain.geometry import Box
from mammo_infer.domain.view import View
from mammo_infer.parts.finder import MAX_CANDIDATES, Candidate, Finder
from mammo_infer.preprocess.patches import breast_canvas

# Each cell of the network's map holds this many points a side.
POINTS = 4
# A score is from the best patch of this many canvas pixels a side, and is softened, since outlines are learned as sure.
_CORE, _SOFTENING = 7, 2
_MIN_SIDE = 12


class OutlineFinder(Finder):
    kind = "outlines"

    def find(self, view: View) -> list[Candidate]:
        canvas, mapping = breast_canvas(view, self.height, self.width)
        logits = (self._logits(canvas) + self._logits(canvas[:, ::-1])[:, ::-1]) / 2
        logits = cv2.resize(logits, (self.width, self.height))
        chances = 0.5 + 0.5 * np.tanh(logits / 2)
        scores = 0.5 + 0.5 * np.tanh(cv2.blur(logits, (_CORE, _CORE)) / 2 / _SOFTENING)
        # Lower than one half if need be, so that even a normal picture has a candidate to be weighed by.
        _, pieces, boxes, _ = cv2.connectedComponentsWithStats((chances > min(chances.max() / 2, 0.5)).view(np.uint8))
        found = []
        for number, stats in enumerate(boxes[1:].tolist(), 1):
            box = mapping.to_source(Box(*stats[:4]))
            box = Box.around(*box.centre, max(box.width, _MIN_SIDE), max(box.height, _MIN_SIDE))
            if view.breast.touches(box.core):
                found.append(Candidate(box, float(scores[pieces == number].max())))
        return sorted(found, key=lambda candidate: -candidate.score)[:MAX_CANDIDATES]

    def _logits(self, canvas: np.ndarray) -> np.ndarray:
        [cells] = self.network(canvas=np.ascontiguousarray(canvas)[None, ..., None])["heat"]
        rows, columns, _ = cells.shape
        return cells.reshape(rows, columns, POINTS, POINTS).swapaxes(1, 2).reshape(rows * POINTS, -1)
