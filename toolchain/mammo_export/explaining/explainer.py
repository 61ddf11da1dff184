"""A bundle's maps of one lesion."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from mammo_export.explaining.grad_cam import GradCam
from mammo_export.explaining.lime import lime
from mammo_export.workspace.opening import open_bundle
from mammo_infer.analysis.model import Model
from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.request import Request
from mammo_infer.domain.result import Result
from mammo_infer.domain.view import View
from mammo_infer.parts.classifier import LesionNetwork
from mammo_infer.parts.kinds import load_part


@dataclass(frozen=True)
class JudgedLesion:
    """Something that the classifier looked at, with its box in the view's pixels."""

    view: View
    box: Box
    descriptors: Descriptors
    probability: float

    @property
    def likelier(self) -> str:
        return "malignant" if self.sign > 0 else "not malignant"

    @property
    def sign(self) -> int:
        return 1 if self.probability >= 0.5 else -1


class Explainer:
    def __init__(self, name_or_path: str, samples: int) -> None:
        bundle = open_bundle(name_or_path)
        self.model, self._samples, self._grad_cam = Model.load(bundle.folder), samples, None
        parts = bundle.mass_parts
        if "head" in parts:  # as data, which can be walked
            head = load_part(replace(parts["head"], trusted=False), self.model.engine)
            self.model = self.model.with_masses(head=head)
        if isinstance(self.model.masses.features, LesionNetwork):
            self._grad_cam = GradCam(self.model.masses.features, parts["features"].read("tflite"))

    def examine(self, image: Path, request: Request) -> tuple[Result, list[JudgedLesion]]:
        result, _, view = self.model.examine(image, request)
        return result, list(self._judged(view, result, request)) if view else []

    def maps(self, judged: JudgedLesion) -> dict[str, np.ndarray]:
        """Over the patch: positive for the likelier answer, and negative against it."""
        asked = judged.view, judged.box, judged.descriptors
        maps = {"Grad-CAM": self._grad_cam(*asked)} if self._grad_cam else {}
        maps["LIME"] = lime(self.model.masses, *asked, self._samples)
        return {name: judged.sign * heat for name, heat in maps.items()}

    def _judged(self, view: View, result: Result, request: Request) -> Iterator[JudgedLesion]:
        if self.model.view.whole:
            yield JudgedLesion(view, view.breast.box, request.descriptors, result.probability or 0)
        task = self.model.masses
        for finding in result.findings:
            box, probability = view.mapping.to_copy(request.roi or finding.box), finding.probability
            if task.calibration.pooled and not request.points_out_a_lesion:  # the search did not ask the classifier
                probability = task.of_mass(task.features_of(view, box, request.descriptors)).probability
            yield JudgedLesion(view, box, request.descriptors, probability)


def peak(heat: np.ndarray) -> tuple[int, int]:
    """The row and column of the highest value; of a plateau, its innermost pixel."""
    depth = cv2.distanceTransform(np.pad(heat == heat.max(), 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return divmod(int(depth.argmax()), heat.shape[1])
