"""A task is one module and one entry in the table."""

import json
import shutil

import pytest
from bundles import with_tasks

import mammo_models
from mammo_infer import Model
from mammo_infer.commands.batch import Outputs, run_batch
from mammo_infer.domain.errors import BundleError
from mammo_infer.inputs.items import InputItem
from mammo_infer.tasks import TASKS

TOY = """
from dataclasses import dataclass
from msgspec import Struct
from mammo_infer.domain.result import Finding
from mammo_infer.domain.task import Grade, Task, Verdict

class Settings(Struct):
    word: str = ""
    probability: float = 0

@dataclass
class Length(Task):
    view: object
    settings: Settings

    @classmethod
    def load(cls, view, parts, engine):
        return cls(view, parts["rule"].settings(Settings))

    def run(self, view, request):
        return None if request.points_out_a_lesion else Grade(f"{view.frame.side} {self.settings.word}")

class Spot(Length):
    def run(self, view, request):
        chance, box = self.settings.probability, view.as_reported(view.breast.box.core)
        label = "suspicious" if chance >= 0.9 else "likely benign"
        return Verdict(chance, 0.9, label, (Finding(box, 1.0, chance, label, kind="spot"),))
"""
SMALL_VIEW = {"kind": "trimmed", "size": 200, "steps": []}


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    (tmp_path / "toy_task.py").write_text(TOY)
    monkeypatch.syspath_prepend(tmp_path)
    return shutil.copytree(mammo_models.bundles()["mammogram"], tmp_path / "bundle")


def test_a_toy_task_works_at_its_own_resolution_and_shows_in_the_json(bundle, model, png, mass, monkeypatch, capsys):
    with_tasks(bundle, length={"view": SMALL_VIEW, "rule": {"kind": "toy", "word": "px"}})
    with pytest.raises(BundleError, match="knows no task 'length'; upgrade"):
        Model.load(bundle)

    monkeypatch.setitem(TASKS, "length", "toy_task:Length.load")
    run_batch(both := Model.load(bundle), [InputItem(png)], Outputs(as_json=True))
    assert json.loads(capsys.readouterr().out) == model.predict(png).to_dict() | {"length": "200 px"}
    run_batch(both, [InputItem(png)], Outputs())
    assert "Length: 200 px" in capsys.readouterr().out
    assert both.predict(png, mass) == model.predict(png, mass)


@pytest.mark.parametrize("chance", [0.01, 0.89, 0.99])
def test_the_most_suspicious_task_speaks_for_the_image_and_all_list_their_findings(
    bundle, model, samples, monkeypatch, chance
):
    monkeypatch.setitem(TASKS, "spots", "toy_task:Spot.load")
    alone = next(result for result in map(model.predict, samples) if result.label == "suspicious")
    both = Model.load(with_tasks(bundle, spots={"rule": {"kind": "toy", "probability": chance}})).predict(alone.path)
    assert (both.label, both.probability) == ("suspicious", 0.99 if chance == 0.99 else alone.probability)
    assert both.findings[:-1] == alone.findings
    assert both.to_dict()["findings"][-1]["kind"] == "spot"


def test_format_1_opens_as_one_task_with_the_answers_of_format_2(bundle, model, png):
    assert list(model.tasks) == ["masses"]
    assert Model.load(with_tasks(bundle)).predict(png, min_score=0) == model.predict(png, min_score=0)
