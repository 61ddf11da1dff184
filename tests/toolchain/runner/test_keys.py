"""What makes a stage run again, and what does not."""

import ast
import json
import shutil
from pathlib import Path

import cv2
import pytest
from phantoms import write_phantoms

from mammo_export import runner
from mammo_export.data.cases import read_cases
from mammo_export.runner import run as running
from mammo_export.runner.migration import migrate
from mammo_export.runner.plan import StartingPoint, plan
from mammo_export.runner.recipe import check_recipe
from mammo_export.runner.recipe_files import Changes, read_recipe
from mammo_export.stages import STAGES, split
from mammo_export.workspace.publishing import publish
from mammo_export.workspace.run_folder import claim, content_digest, key_digest
from mammo_infer.domain.errors import UsageError

# With folds, since those stages name each other's folders.
QUICK = Changes(
    without=["selection", "verify"],
    stages={"split": {"folds": 2}, "preprocessing": {"size": 32}, "svm": {"penalties": [1], "gammas": [0.01]}},
)


@pytest.fixture
def run_stages(monkeypatch):
    """It returns the names of the stages that ran."""

    def run(folder, changes=Changes(), migrating=True):  # noqa: B008
        ran, original = [], running._run_stage
        written = read_recipe("annealing-svm").changed(QUICK).changed(changes)
        planned, _ = plan(written, "r", read_cases([folder / "data/phantoms.csv"]), StartingPoint(), STAGES)
        with monkeypatch.context() as patch, claim(folder / "run") as work:
            patch.setattr(running, "_run_stage", lambda stage, *rest: (ran.append(stage.name), original(stage, *rest)))
            if migrating:
                migrate(work)
            planned.store_sources(work)
            running.run_stages([planned], work)
            publish(planned.folders, work)
        return ran

    return run


@pytest.fixture
def here(tmp_path):
    (tmp_path / "here/data").mkdir(parents=True)
    write_phantoms(tmp_path / "here/data", 60)
    return tmp_path / "here"


def moved(folder):
    """As `cp -r` does it, with new times."""
    copy = shutil.copytree(folder, folder.with_name("there"), copy_function=shutil.copyfile)
    shutil.rmtree(folder)
    return copy


def test_a_moved_run_and_data_set_redo_nothing_and_can_go_on(run_stages, here):
    assert "svm@2" in run_stages(here)
    (here / "run/patients.json").write_text(edited := (here / "run/patients.json").read_text() + "\n")
    there = moved(here)
    (there / "data/7.png").rename(there / "data/renamed.png")
    manifest = there / "data/phantoms.csv"
    manifest.write_text(manifest.read_text().replace("\n7.png", "\nrenamed.png"))
    assert run_stages(there) == []
    assert all(Path(case.image).is_file() for case in read_cases([there / "run/test.csv"]))
    assert (there / "run/patients.json").read_text() == edited
    assert run_stages(there, Changes(stages={"views": {"size": 300}}))[0] == "views"


def test_a_changed_image_or_revision_runs_its_stages_again(run_stages, here, monkeypatch):
    run_stages(here)
    monkeypatch.setattr(STAGES["calibrate"], "revision", 99)
    assert run_stages(here) == ["calibration"]  # to the same result, so the bundle stays
    roles = json.loads((here / "run/patients.json").read_text())
    for case in {roles[case.patient]: case for case in read_cases([here / "data/phantoms.csv"])}.values():
        cv2.imwrite(case.image, cv2.imread(case.image)[:-8] // 2)
        assert ("views" in run_stages(here)) == (roles[case.patient] != "test")


def test_a_run_folder_of_format_1_redoes_only_its_split(run_stages, here, monkeypatch):
    with monkeypatch.context() as patch:  # its split's key and digest held paths, and its receipts a time
        patch.setattr(split, "split_digest", content_digest)
        patch.setattr(split.SplitPatients, "key", lambda _self, _digests: str(here))
        run_stages(here, migrating=False)
    [old] = (here / "run/stages").glob("split-*")
    (here / "run/stages/.published-patients.json").write_text(f"{old.name} 1700000000000000000")
    (here / "run/patients.json").write_text(edited := (here / "run/patients.json").read_text() + "\n")
    there = moved(here)
    assert (run_stages(there), run_stages(there)) == (["split"], [])
    assert (there / "run/patients.json").read_text() == edited


def test_the_keys_of_a_recipes_stages_are_those_of_format_1():
    stages = check_recipe(read_recipe(str(Path(__file__).with_name("released.toml"))), "r", STAGES).expanded().stages
    assert key_digest([stage.key({})[:3] for stage in stages if stage.name != "scope"])[:16] == "710227ad5f5e1e07"


def test_a_newer_run_folder_asks_for_an_upgrade(tmp_path):
    (tmp_path / ".format").write_text("3")
    with pytest.raises(UsageError, match="upgrade"):
        migrate(tmp_path)


@pytest.mark.parametrize("kind", STAGES)
def test_a_stage_is_listed_under_its_kind_and_no_setting_defaults_to_none(kind):
    assert STAGES[kind].kind == kind
    assert None not in [field.default for field in STAGES[kind].settings_class().model_fields.values()]


def test_the_runner_names_no_stage():
    trees = [ast.parse(path.read_text()) for path in Path(runner.__file__).parent.glob("*.py")]
    assert not {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)} & {*STAGES}
