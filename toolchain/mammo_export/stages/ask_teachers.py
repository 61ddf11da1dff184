"""Store what models from elsewhere say of each lesion, for a student to be distilled from."""

from pathlib import Path

import numpy as np

from mammo_export.data.roles import FIT, HELD_OUT, VALIDATION
from mammo_export.data.store import Lesion, labels_of, load_false_alarms, load_lesions
from mammo_export.metrics.statistics import NEAR_CHANCE, auc
from mammo_export.outside.model import load_models
from mammo_export.outside.trials import best_fed, in_words
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import EXAMINING, Workload
from mammo_export.workspace.contents import REPORT_FILE, SOFT_LABELS_FILE, OutsideModels, SoftLabels, Views
from mammo_export.workspace.errors import ModelError
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import load_stage_part
from mammo_export.workspace.progress import progress, say
from mammo_export.workspace.settings import StageSettings
from mammo_infer.parts.imported import ImportedNetwork


class AskTeachers(Stage[StageSettings]):
    """Stores the mean logit of the models that `--teacher` names, for each lesion and its mirror image."""

    kind, makes, revision = "ask-teachers", SoftLabels, 1

    def run(self, out: Path, models: OutsideModels, views: Views) -> None:
        everyone = [FIT, VALIDATION, HELD_OUT]  # with folds, each of them trains some student
        lesions, training = (
            load_lesions(views, everyone) + load_false_alarms(views, everyone),
            load_lesions(views, [FIT]),
        )
        answers, reports = [], []
        for model in load_models(models):
            fed = best_fed(model, training, load_stage_part(views).whole)
            answers.append({each.key: _logit(fed, each) for each in progress(lesions, model.name)})
            if not np.isfinite(list(answers[-1].values())).all():
                raise ModelError(f"{model.name}: its answers are infinite or not numbers; check --mean and --std")
            score = round(auc(labels_of(training), np.array([answers[-1][each.key] for each in training])), 4)
            say(f"  {model.name} sees {in_words(fed)}. Its AUC on the fit patients is {score:.3f}")
            if score < NEAR_CHANCE:
                say(
                    f"  Warning: {model.name} is near chance or below, and will mislead. Its preprocessing may be wrong"
                )
            reports.append({"name": model.name, "fed": in_words(fed), "auc": score})
        write_json(
            out / SOFT_LABELS_FILE,
            {key: round(float(np.mean([each[key] for each in answers])), 4) for key in answers[0]},
        )
        write_json(out / REPORT_FILE, {"teachers": reports})

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return 4 * EXAMINING * work.lesions


def _logit(fed: ImportedNetwork, lesion: Lesion) -> float:
    picture = fed.feeding.picture(lesion.image.view(), lesion.box)
    return (fed.logit(picture) + fed.logit(picture[:, ::-1])) / 2
