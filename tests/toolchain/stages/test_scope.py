"""Training the scope check alone, with real pictures to refuse."""

from pathlib import Path

import cv2
import numpy as np
from phantoms import phantom

from mammo_export.data.negatives import read_negatives
from mammo_infer import Model
from mammo_infer.inputs.manifest import read_manifest
from mammo_infer.parts.bundle import Bundle

TINY = Path(__file__).parents[1] / "tiny.toml"


def ringed(rng):
    """So like a phantom that no drawn decoy would teach the difference."""
    return cv2.circle(phantom(rng, False)[0], (70, 190), 60, 255, 14)


def test_only_the_scope_check_changes_and_it_learns_from_the_negatives(export, run, manifest, tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "rings").mkdir()
    for number in range(20):
        cv2.imwrite(str(tmp_path / f"rings/{number}.png"), ringed(rng))
    (tmp_path / "r.toml").write_text(f"extends = '{TINY}'\nstages.scope = {{ epochs = 150, data_notes = 'Rings.' }}")
    arguments = "run", tmp_path / "r.toml", "--from", run, "--data", manifest, "--negatives", tmp_path / "rings"
    assert "would not be used" in export(*arguments, "--out", tmp_path / "out").stderr
    done = export(*arguments, "--scope-only", "--out", tmp_path / "out")
    assert "Mode: scope check only" in done.stderr
    assert done.returncode == 0, done.stderr

    old, new = Bundle.open(run / "bundle"), Bundle.open(tmp_path / "out/bundle")
    changed = {name for name in old.checksums if old.checksums[name] != new.checksums.get(name)}
    native = {"head-linux-x86_64.so", "head-linux-aarch64.so"}  # which only a shipped base passes on
    assert changed == {"bundle.json", "scope.tflite", "scope.onnx", *native}
    assert old.checksums.keys() - new.checksums.keys() == native
    assert old.index.version != new.index.version
    assert "Rings." in (new.folder / "MODEL_CARD.md").read_text()
    before, after = Model.load(old.folder), Model.load(new.folder)
    unseen = [ringed(rng) for _ in range(10)]
    refused = [sum(model.predict(each).status == "refused" for each in unseen) for model in (before, after)]
    assert refused[0] < refused[1] >= 9
    image = read_manifest(run / "test.csv")[0].image
    assert after.predict(image).probability == before.predict(image).probability is not None


def test_negatives_that_are_marked_for_testing_are_left_out(tmp_path):
    (tmp_path / "n.csv").write_text("image,split\na.png,train\na.png,train\nb.png,Test\nc.png,\n")
    assert [Path(case.image).name for case in read_negatives([tmp_path / "n.csv"])] == ["a.png", "c.png"]
