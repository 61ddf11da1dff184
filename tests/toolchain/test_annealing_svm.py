import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from phantoms import write_phantoms

from mammo_infer.bundle import Bundle
from mammo_infer.manifest import read_manifest


def auc_on_test_patients(export, manifest, folder):
    (folder / "short.toml").write_text(
        'extends = "annealing-svm"\nstages.selection.trials = 40\nstages.split.test = 0.5'
    )
    done = export("run", folder / "short.toml", "--data", manifest, "--out", folder / "run")
    assert done.returncode == 0, done.stderr
    assert export("evaluate", folder / "run", "--data", folder / "run/test.csv", "--out", folder).returncode == 0
    return json.loads((folder / "results.json").read_text())["masses"]["image"]["auc"]["value"]


def test_it_learns_and_runs_with_no_training_library(export, tmp_path):
    manifest = write_phantoms(tmp_path, 120)
    assert auc_on_test_patients(export, manifest, tmp_path) > 0.95
    parts = Bundle.open(tmp_path / "run/bundle").index["parts"]
    assert 10 <= len(parts["selection"]["indices"]) <= 40

    row = read_manifest(manifest)[1]
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "sklearn", "scipy", "skimage"]))
from mammo_infer import Model
print(Model.load(sys.argv[1]).predict(sys.argv[2], {tuple(row.box)}).label)"""
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "run/bundle", row.image]) == b"suspicious\n"
    )

    again = ["run", "--from", tmp_path / "run", "--data", manifest, "--out", tmp_path / "again"]
    assert "no network to fine-tune" in export(*again).stderr
    assert export(*again, "--calibrate-only").returncode == 0
    assert Bundle.open(tmp_path / "again/bundle").index["parts"]["selection"] == parts["selection"]


def test_shuffled_labels_give_chance(export, tmp_path):
    manifest = write_phantoms(tmp_path, 400)
    header, *rows = csv.reader(manifest.read_text().splitlines())
    labels = np.random.default_rng(0).permutation([row[2] for row in rows])
    with manifest.open("w", newline="") as file:
        csv.writer(file).writerows(
            [header[:7], *([*row[:2], label, *row[3:7]] for row, label in zip(rows, labels, strict=True))]
        )
    assert auc_on_test_patients(export, manifest, tmp_path) == pytest.approx(0.5, abs=0.1)
