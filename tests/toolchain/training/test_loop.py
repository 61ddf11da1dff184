import json
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from mammo_export.networks.framework import keras, layers, start_afresh, tf
from mammo_export.stages.train_classifier import Settings, TrainClassifier
from mammo_export.training import loop
from mammo_export.training.schedule import Validation, after_plateaus
from mammo_export.workspace.contents import CURVE_FILE
from mammo_export.workspace.errors import ExportError


def fit_line(out, fail_at=None, learning_rate=0.1, validation=None, watch=None):
    start_afresh(0)
    model, drawn = keras.Sequential([keras.Input((1,)), layers.Dense(8), layers.Dropout(0.5), layers.Dense(1)]), []

    def draw_batch(rng, step):
        if step == fail_at:
            raise KeyboardInterrupt
        drawn.append(step)
        return (rng.random((4, 1), np.float32),)

    def loss(x):
        return tf.reduce_mean((model(x, training=True) - 3 * x) ** 2)

    if watch:
        validation = Validation(lambda: watch(model), epoch=3, patience=3)
    settings = loop.TrainingSettings(learning_rate=learning_rate)
    loop.train([model], loss, draw_batch, 20, settings, out, validation=validation)
    return [weight.tolist() for weight in model.get_weights()], drawn


def test_training_resumes_to_the_very_same_weights_and_curve(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        fit_line(tmp_path, fail_at=12)
    weights, drawn = fit_line(tmp_path)
    assert drawn[0] == 12
    assert weights == fit_line(None)[0]
    assert [point["step"] for point in json.loads((tmp_path / CURVE_FILE).read_text())] == list(range(1, 21))


def test_divergence_is_an_error():
    with pytest.raises(ExportError, match="diverged"):
        fit_line(None, learning_rate=1e30)


@pytest.mark.parametrize(
    ("losses", "share"),
    [
        ([], 1),
        ([3, 2, 2], 1),
        ([3, 2, 2, 2], 0.2),
        ([3, 4, 4, 2], 0.2),
        ([3, 4, 4, 2, 3, 3], 0.1),
        ([1, 2, 2, 2, 2], 0),
    ],
)
def test_a_plateau_cuts_the_rate_and_then_stops_training(losses, share):
    assert after_plateaus(losses, patience=4) == pytest.approx(share)


def test_a_run_that_stopped_early_stays_stopped(tmp_path):
    flat = Validation(lambda: 1.0, epoch=3, patience=2)
    weights, _ = fit_line(tmp_path, validation=flat)
    assert [point["step"] for point in json.loads((tmp_path / CURVE_FILE).read_text())] == [3, 6, 9]
    assert fit_line(tmp_path, validation=flat)[0] == weights


@pytest.mark.parametrize("losses", [[5, 2, 3, 2, 4], [5, 4, 3, 2, 1, 3, 3], [7, 6, 5, 4, 3, 2, 1]])
@pytest.mark.parametrize("fail_at", [None, 5, 6, 11])
def test_patience_keeps_the_best_epoch_whenever_it_is_interrupted(tmp_path, monkeypatch, losses, fail_at):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    seen = []

    def loss(model):
        """Each epoch's, known by its weights."""
        if (weights := [weight.tolist() for weight in model.get_weights()]) not in seen:
            seen.append(weights)
        return losses[seen.index(weights)]

    straight, _ = fit_line(None, watch=loss)
    assert straight == seen[np.argmin(losses)]
    if fail_at:
        with pytest.raises(KeyboardInterrupt):
            fit_line(tmp_path, fail_at, watch=loss)
    assert fit_line(tmp_path, watch=loss)[0] == fit_line(tmp_path, watch=loss)[0] == straight
    assert len(seen) == len(losses)


def test_only_a_stage_with_patience_has_a_new_key():
    plain, patient = (TrainClassifier(Settings(patience=each)).key({}) for each in (0, 4))
    assert (plain[3:], patient[3:]) == ([], ["best epoch"])


def test_two_devices_in_mixed_precision_train_networks_that_load_on_one(run, tmp_path):
    """Two logical processors stand in for GPUs. They have to be set up before TensorFlow first runs."""
    script = """
        import sys
        from pathlib import Path
        from mammo_export.networks.framework import tf
        [cpu] = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        from mammo_export.networks import devices
        from mammo_export.stages import train_classifier as classifier, train_finder as finder
        devices._gpus, devices._gpus_have_bfloat16 = lambda: ["CPU:0", "CPU:1"], lambda: True
        with devices.training_devices():
            print(tf.distribute.get_strategy().num_replicas_in_sync, devices.keras.layers.Dense(1).compute_dtype)
        stages, out = map(Path, sys.argv[1:])
        views, student, trained = (next(stages.glob(name + "-????????????")) for name in ("views", "student", "finder"))
        stage = classifier.TrainClassifier(classifier.Settings(epochs=2, batch=15, learning_rate=1e-4))
        stage.run(out / "a", views, start=student)
        finder.TrainFinder(finder.FinderSettings(epochs=0.5, patch=64, batch=8)).run(out / "b", views, start=trained)
    """
    for name in "ab":
        (tmp_path / name).mkdir()
    words = [sys.executable, "-c", textwrap.dedent(script), run / "stages", tmp_path]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == ["2", "bfloat16"]
    assert json.loads((tmp_path / "a/report.json").read_text())["validation_auc"]["image"] > 0.9
    for name, stage, file in (("a", "student", "backbone.npz"), ("b", "finder", "finder.npz")):
        before, after = (
            np.load(each / file)["arr_0"]
            for each in (next((run / "stages").glob(f"{stage}-{'?' * 12}")), tmp_path / name)
        )
        assert after.dtype == np.float32
        assert 0 < np.abs(after - before).max() < 0.05
