"""A tiny real run of every stage, on drawn mammograms."""

import json
import shutil
from pathlib import Path

import lightgbm
import numpy as np
import pytest

from mammo_export.bundles.trees import export_trees, portable_trees
from mammo_export.int8.graph import Graph, runs_whole_in_xnnpack
from mammo_infer import Model
from mammo_infer.inputs.manifest import read_manifest
from mammo_infer.parts.bundle import Bundle
from mammo_infer.parts.heads.compiled import CompiledTrees, native_target
from mammo_infer.parts.heads.portable import PortableTrees

TINY = Path(__file__).parents[1] / "tiny.toml"


def finished(run):
    return {path.name: path.stat().st_mtime_ns for path in (run / "stages").glob("[!.]*")}


def assert_whole_and_integer(bundle, float_share):
    for name in ("scope", "finder", "classifier"):
        content = bundle.read(f"{name}.tflite")
        graph = Graph(content)
        assert graph.float_share() <= float_share
        assert all(map(graph.is_float, graph.outputs.values())), "an int8 output would be clipped"
        assert runs_whole_in_xnnpack(content)
        assert len(bundle.read(f"{name}.onnx")) < 1.1 * len(content)


def variant(folder, text):
    (folder / "variant.toml").write_text(f"extends = '{TINY}'\n{text}")
    return folder / "variant.toml"


def test_the_bundle_is_whole_integer_and_anonymous(run, manifest):
    bundle = Bundle.open(run / "bundle")
    assert set(bundle.index.parts) == {"view", "scope", "finder", "features", "head", "calibration"}
    assert all(
        check["correlation"] >= 0.98
        for check in bundle.index.results["verification"].values()
        if "correlation" in check
    )
    assert_whole_and_integer(bundle, 0.25)
    for file in (*bundle.folder.iterdir(), *(run / "accelerators").iterdir()):
        for trace in ("PHANTOM", str(run.parent), str(manifest.parent)):
            assert trace.encode() not in file.read_bytes()


@pytest.mark.parametrize(("name", "float_share"), [("mammogram", 0.2), ("ultrasound", 0.003)])
def test_the_shipped_networks_are_int8_within_their_recipes_share_and_have_no_split(name, float_share):
    assert_whole_and_integer(Bundle.open(name), float_share)


def test_the_shipped_finders_score_has_no_cap(model, samples):
    scores = [model.predict(path, min_score=0).findings[0].score for path in samples]
    assert len(set(scores)) == len(scores)


def test_the_twin_for_accelerators_is_a_whole_bundle_with_batches_of_one(run, infer):
    twin, row = Bundle.open(run / "accelerators"), read_manifest(run / "test.csv")[0]
    assert twin.index.version != Bundle.open(run / "bundle").index.version
    assert "twin for accelerators" in (twin.folder / "MODEL_CARD.md").read_text()
    for name in ("scope", "finder", "classifier"):
        graph = Graph(twin.read(f"{name}.tflite"))
        assert {graph.shape(index)[0] for index in graph.main.inputs} == {1}
        assert graph.float_share() < 0.01
        assert b"QuantizeLinear" in twin.read(f"{name}.onnx")
    wanted = Model.load(run / "bundle").predict(row.image, row.box).probability
    for engine in ("litert", "onnx"):
        got = Model.load(twin.folder, engine=engine).predict(row.image, row.box).probability
        assert got == pytest.approx(wanted, abs=0.05)


def test_it_learned_and_evaluate_records_that(export, run, tmp_path):
    bundle = shutil.copytree(run / "bundle", tmp_path / "bundle")
    done = export("evaluate", bundle, "--data", run / "test.csv", "--out", tmp_path, "--record", "Drawn <b>")
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["patients"] == list(json.loads((run / "patients.json").read_text()).values()).count("test")
    assert results["masses"]["image"]["auc"]["value"] > 0.9
    assert results["images"]["finder_sensitivity"]["1"]["value"] > 0.8
    assert Bundle.open(bundle).index.results["evaluations"] == {"Drawn <b>": results}
    page = (tmp_path / "report.html").read_text()
    assert page.count('src="data:image/svg') == 7
    assert "Density: A" in page
    assert "PHANTOM" not in page
    card = (bundle / "MODEL_CARD.md").read_text()
    assert done.stdout.strip() in card
    assert r"### Drawn \<b\>" in card
    assert "Every training image held a mass" in card


def test_a_runs_report_adds_its_curves_and_its_networks_side_by_side(export, run, tmp_path):
    assert export("evaluate", run, "--data", run / "test.csv", "--out", tmp_path).returncode == 0
    results, page = json.loads((tmp_path / "results.json").read_text()), (tmp_path / "report.html").read_text()
    teacher, student, int8, headed = results["side_by_side"]
    assert [each["name"].split(",")[0] for each in (teacher, student)] == ["Teacher", "Student"]
    assert headed["auc"]["image"] == results["masses"]["image"]["auc"]
    assert all(each["auc"]["image"]["value"] > 0.9 and each["milliseconds"] > 0 for each in results["side_by_side"])
    assert student["megabytes"] > 3 * int8["megabytes"]
    assert results["masses"]["described"]["no_pixel"]["accuracy"]["value"] == 1  # a phantom's margins give it away
    assert page.count("Learning curve: ") == 8
    assert "fitness: search" in page


def test_evaluate_refuses_the_runs_own_training_patients(export, run, manifest, tmp_path):
    for given in (run, run / "bundle"):
        done = export("evaluate", given, "--data", manifest, "--out", tmp_path)
        assert done.returncode == 1
        assert "was trained on patient" in done.stderr


def test_a_second_run_redoes_nothing_even_in_a_folder_of_the_first_release(export, run, manifest, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns(".latest.json", "curve.log"))
    for file in copy.glob("stages/*/network.json"):
        stored = json.loads(file.read_text())
        file.write_text(json.dumps({key: stored[key] for key in stored.keys() - {"feeding", "three_classes"}}))
    before = finished(copy)
    assert "Every stage is finished" in export("run", TINY, "--data", manifest, "--out", copy).stderr
    assert finished(copy) == before
    assert "Teacher, float" in export("evaluate", copy, "--data", copy / "test.csv", "--out", tmp_path).stdout


def test_failed_verification_keeps_the_work_and_names_the_next_step(export, run, manifest, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("bundle"))
    before = finished(copy)
    done = export("run", variant(tmp_path, "[stages.verify]\nmin_correlation = 1"), "--data", manifest, "--out", copy)
    assert done.returncode == 1
    assert "verification failed" in done.stderr
    assert "run the same command again" in done.stderr
    assert not (copy / "bundle").exists()
    assert before.items() <= finished(copy).items()
    assert {name.split("-")[0] for name in finished(copy).keys() - before.keys()} == {"recipe", "bundle", "verify"}


def test_every_part_but_the_network_is_optional(export, run, manifest, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    recipe = variant(tmp_path, 'without = ["scope", "finder", "finder-int8", "head", "calibration"]')
    assert export("run", recipe, "--data", manifest, "--out", copy).returncode == 0
    model, row = Model.load(copy / "bundle"), read_manifest(copy / "test.csv")[0]
    assert "no finder" in model.predict(row.image).reason
    assert model.predict(row.image, row.box).status == "ok"


def test_a_run_never_writes_among_other_files(export, manifest):
    done = export("run", TINY, "--data", manifest, "--out", manifest.parent)
    assert done.returncode == 2
    assert "holds other files" in done.stderr


def test_compiled_and_portable_trees_match_lightgbm(tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 4)).astype(np.float32).astype(float)
    rows[:200, 0] = np.nan
    labels = np.isnan(rows[:, 0]) ^ (rows[:, 1] + rows[:, 2] > 0)
    booster = lightgbm.train({"objective": "binary", "verbosity": -1}, lightgbm.Dataset(rows, labels), 20)
    rows[::7, 1] = np.nan  # missing where training never saw it so
    heads = [PortableTrees(json.loads(json.dumps(portable_trees(booster), allow_nan=False)))]
    if library := export_trees(booster, rows, tmp_path).get(native_target()):
        heads.append(CompiledTrees(tmp_path / library))
    for head in heads:
        np.testing.assert_allclose([head(row) for row in rows], booster.predict(rows, raw_score=True), atol=1e-9)
