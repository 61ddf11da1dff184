"""One command gives one bundle: straight through, killed and resumed, or on a cluster that loses a worker."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mammo_export.runner.recipe_files import read_recipe
from mammo_infer import Model
from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.inputs.manifest import read_manifest
from mammo_infer.parts.bundle import Bundle
from mammo_infer.parts.one_hot import OneHot


@pytest.fixture(scope="module")
def straight(export, paper, manifest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("straight")
    done = export("run", paper, "--data", manifest, "--out", folder)
    assert done.returncode == 0, done.stderr
    return Bundle.open(folder / "bundle")


def wait_for(folder, pattern, process):
    while not any(folder.glob(pattern)):
        assert process.poll() is None
        time.sleep(0.05)


def test_the_papers_recipe_is_as_written(straight, manifest):
    stages = read_recipe("sso-distillation").stages
    student, code = stages["student"], OneHot(**stages["preprocessing"]["one_hot"])
    assert (stages["preprocessing"]["size"], student["backbone"], student["trainable"]) == (
        75,
        "nasnet_mobile",
        "batch-norm",
    )
    encoded = code(Descriptors.parse("irregular-architectural_distortion", None, 2, 4, 5))
    assert len(encoded) == 44
    assert [index for index, value in enumerate(encoded[:41]) if value] == [4, 40]

    model, row = Model.load(straight.folder), read_manifest(manifest)[0]
    star, disc = (model.predict(row.image, row.box, margins=margins) for margins in ("spiculated", "circumscribed"))
    assert star.probability > star.threshold == 0.5 > disc.probability
    assert straight.index.parts["features"]["needs"] == ["margins"]  # the phantoms have no shape or assessment
    assert "give --margins" in model.predict(row.image, row.box, shape="round").reason


def test_a_killed_run_resumes_and_keeps_a_second_one_out(
    command, environment, export, paper, manifest, straight, tmp_path
):
    arguments = ["run", paper, "--data", manifest, "--out", tmp_path]
    process = subprocess.Popen([command("mammo-export"), *arguments], env=environment, stderr=subprocess.DEVNULL)
    try:
        wait_for(tmp_path, "stages/search-*.partial/trials.json", process)
        process.send_signal(signal.SIGSTOP)
        second = export(*arguments)
    finally:
        process.kill()
        process.wait()
    assert (second.returncode, "another run is using" in second.stderr) == (2, True)

    done = export(*arguments)
    assert "] student" not in done.stderr
    assert "] search" in done.stderr
    assert Bundle.open(tmp_path / "bundle").checksums == straight.checksums


def test_a_cluster_that_loses_a_worker_makes_the_same_bundle(command, environment, paper, manifest, straight, tmp_path):
    # A Ray head asks cloud providers' addresses where it runs, and opens ports. Here it has only a loopback.
    isolated = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "--map-root-user"]
    if not os.environ.get("CI") and (
        sys.platform != "linux" or subprocess.run([*isolated, "true"], check=False).returncode
    ):
        pytest.skip("needs a network namespace")
    words = [command("mammo-export"), "run", paper, "--data", manifest, "--out", tmp_path / "run"]
    script = [sys.executable, Path(__file__).with_name("on_cluster.py"), tmp_path / "run", *words]
    done = subprocess.run(
        [*isolated, *script], env=environment, capture_output=True, text=True, check=False, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == {"killed": 1, "student_started": 2}
    assert Bundle.open(tmp_path / "run/bundle").checksums == straight.checksums


@pytest.mark.parametrize("address", ["127.0.0.1:1", "local"])
def test_a_cluster_that_is_not_there_is_an_error_at_once(export, paper, manifest, tmp_path, address):
    done = export("run", paper, "--data", manifest, "--out", tmp_path, "--ray", address)
    assert (done.returncode, "no Ray cluster at" in done.stderr) == (2, True)
