"""Compare this computer's answer with the one that the bundle stores, and time the job."""

import json
import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from msgspec import Struct, to_builtins

from mammo_infer.analysis.board.drawn import HEIGHT, WIDTH, admitting, drawn_answer, drawn_dicom
from mammo_infer.analysis.board.timing import interleaved, stages
from mammo_infer.analysis.model import Model
from mammo_infer.domain.errors import UsageError
from mammo_infer.domain.text import printable
from mammo_infer.parts.bundle import Bundle

# OpenCV rounds a little differently on each processor, and int8 networks magnify that. A fault moves far more.
TOLERANCES = {"litert": 0.02, "onnx": 0.05}
_ROUNDS = 10


@dataclass(frozen=True)
class BoardReport:
    setup: dict[str, str | int]
    expected: dict[str, float | None]
    answer: dict[str, float | None]
    is_sound: bool
    milliseconds: dict[str, dict[str, dict[str, float]]]

    def to_json(self, profile: Struct) -> str:
        return json.dumps(asdict(self) | {"profile": to_builtins(profile)})

    def __str__(self) -> str:
        lines = [f"{name.capitalize()}: {value}" for name, value in self.setup.items()]
        for image, times in self.milliseconds.items():
            lines += ["", image, f"  {'milliseconds':20}{'median':>9}{'p95':>9}"]
            lines += [f"  {name:20}{each['median']:9.1f}{each['p95']:9.1f}" for name, each in times.items()]
        lines += ["", "Known answer: " + ("right" if self.is_sound else "WRONG. Don't use this installation")]
        lines += [f"  {name}: {self.answer.get(name)}, expected {value}" for name, value in self.expected.items()]
        return "\n".join(map(printable, lines))


def check_board(model: Model, bundle: str, images: Sequence[Path]) -> BoardReport:
    expected = Bundle.open(bundle).index.known_answers.get(model.engine.name)
    if not expected:
        raise UsageError(f"{bundle} stores no known answer; only a verified bundle does")
    model = model.with_masses(features=model.masses.without_needs())
    for path in images:
        if reason := model.predict(path).reason:
            raise UsageError(f"{path} can't be timed: {reason}")
    times = {str(path): interleaved(stages(model, path), _ROUNDS) for path in images}
    with drawn_dicom() as path:
        answer = drawn_answer(model, path)
        if not images:
            title = f"A drawn mammogram, {WIDTH} x {HEIGHT} px, JPEG Lossless"
            times[title] = interleaved(stages(admitting(model), path), _ROUNDS)
    setup: dict[str, str | int] = {
        "model": f"{model.name.name} {model.name.version}",
        "computer": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "engine": str(model.engine),
        "head": str(model.masses.head or "none"),
        "threads": model.engine.threads,
    }
    return BoardReport(setup, expected, answer, agrees(answer, expected, model.engine.name), times)


def agrees(answer: dict[str, float | None], expected: dict[str, float | None], engine: str) -> bool:
    return all(
        (given := answer.get(name)) is not None and value is not None and abs(given - value) <= TOLERANCES[engine]
        for name, value in expected.items()
    )
