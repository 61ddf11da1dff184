"""An aarch64 installation against this one. `.ci/arm64` makes it, and names its commands' folder in MAMMO_BOARD."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from dicoms import LOSSLESS, write_dicom

from mammo_infer.analysis.board.check import TOLERANCES, agrees
from mammo_infer.domain.descriptors import ENCODED_WIDTH
from mammo_infer.images.read import read_image
from mammo_infer.parts.bundle import Bundle
from mammo_infer.parts.dense_finder import Surroundings

pytestmark = pytest.mark.skipif("MAMMO_BOARD" not in os.environ, reason="run by .ci/arm64")

FINDING_TOLERANCE = 0.08
# The finder has float layers among its int8 ones, after which a value may round the other way.
MIXED, MIXED_TOLERANCE = ("heat", "cancer", "malignancy", "boxes"), 0.05
PROBE = """
import json, platform, sys
from pathlib import Path
import numpy as np
from mammo_infer import Model
from mammo_infer.analysis.board.drawn import drawn_answer, drawn_dicom
from mammo_infer.images.read import read_image

folder, model = Path(sys.argv[1]), Model.load()
given = np.load(folder / "given.npz")
outputs = {path.name: read_image(path).pixels for path in folder.glob("*.dcm")}
outputs |= model.scope.network(thumbnail=given["thumbnail"]) | model.masses.finder.network(canvas=given["canvas"])
outputs |= model.masses.features.network(patch=given["patch"], descriptors=given["descriptors"])
np.savez(folder / "outputs.npz", head=[model.masses.head.trees(row) for row in given["rows"]], **outputs)
with drawn_dicom() as path:
    print(json.dumps([platform.machine(), type(model.masses.head.trees).__name__, drawn_answer(model, path)]))
"""


def on_board(command, *arguments):
    return subprocess.check_output([Path(os.environ["MAMMO_BOARD"], command), *arguments], text=True)


def test_decoders_networks_and_the_compiled_head_agree(model, breast, tmp_path):
    rng, size = np.random.default_rng(0), model.masses.features.spec.size
    shapes = {
        "thumbnail": (2, model.scope.size, model.scope.size, 1),
        "canvas": (1, model.masses.finder.height, model.masses.finder.width, 1),
        "patch": (4, size, size, 1),
        "descriptors": (4, ENCODED_WIDTH),
        "rows": (200, 2 + ENCODED_WIDTH + len(model.masses.head.embedding) + len(Surroundings._fields)),
    }
    given = {name: rng.normal(0.3, 0.5, shape).astype(np.float32) for name, shape in shapes.items()}
    np.savez(tmp_path / "given.npz", **given)
    files = [
        write_dicom(tmp_path / f"{syntax.keyword}.dcm", breast[::4, ::4].copy(), syntax, 12) for syntax in LOSSLESS
    ]

    machine, head, answer = json.loads(on_board("python", "-c", PROBE, tmp_path))
    assert (machine, head) == ("aarch64", "CompiledTrees")
    assert agrees(answer, Bundle.open("mammogram").index.known_answers["litert"], "litert"), answer
    print(answer)
    expected = {path.name: read_image(path).pixels for path in files}
    expected |= model.scope.network(thumbnail=given["thumbnail"]) | model.masses.finder.network(canvas=given["canvas"])
    expected |= model.masses.features.network(patch=given["patch"], descriptors=given["descriptors"])
    expected["head"] = [model.masses.head.trees(row) for row in given["rows"]]
    outputs = np.load(tmp_path / "outputs.npz")
    for name, values in expected.items():
        if name in MIXED:
            print(name, change := np.abs(outputs[name] - values).mean())
            assert change < MIXED_TOLERANCE, name
        else:  # another network's last layer sums in float, in another order
            np.testing.assert_allclose(
                outputs[name], values, rtol=0, atol=2e-5 * (name in ("kind", "logit", "embedding")), err_msg=name
            )


def test_the_command_agrees_on_real_dicoms(model, samples):
    paths = [samples[0], samples[-1]]
    if folder := os.environ.get("MAMMO_DATA"):
        paths.append(Path(folder, "dicom/mg_ge_sigmoid.dcm"))
    for path, line in zip(paths, on_board("mammo-infer", "--json", *paths).splitlines(), strict=True):
        theirs, ours = json.loads(line), model.predict(path)
        print(f"{path.name}: probability {theirs['probability']} on aarch64, {ours.probability} here")
        assert theirs["label"] == ours.label
        assert theirs["probability"] == pytest.approx(ours.probability, abs=TOLERANCES["litert"])
        clear = [finding for finding in ours.findings if finding.score > model.masses.calibration.min_score + 0.1]
        for found, finding in zip(theirs["findings"][: len(clear)], clear, strict=True):
            assert found["box"] == pytest.approx(finding.box, abs=0.05 * finding.box.side)
            assert found["probability"] == pytest.approx(finding.probability, abs=FINDING_TOLERANCE)
