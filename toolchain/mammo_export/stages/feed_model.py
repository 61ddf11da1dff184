"""Settle how a model from elsewhere is fed, and see whether it then does better than chance."""

from pathlib import Path

from mammo_export.data.roles import FIT, HELD_OUT
from mammo_export.data.store import evenly, labels_of, load_lesions, without_crops
from mammo_export.metrics.statistics import NEAR_CHANCE, Estimate, auc_estimate
from mammo_export.outside.model import load_models, store_fed_model
from mammo_export.outside.trials import best_fed, in_words, logits_of
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import Workload
from mammo_export.workspace.contents import REPORT_FILE, FedModel, OutsideModels, Views
from mammo_export.workspace.files import write_json
from mammo_export.workspace.parts import load_stage_part
from mammo_export.workspace.progress import say
from mammo_export.workspace.settings import StageSettings

_MAX_SCORED = 1000


class FeedModel(Stage[StageSettings]):
    """Chooses how much of a lesion's surroundings that model sees, unless it was said, and measures it in float."""

    kind, makes, revision = "feed-model", FedModel, 1

    def run(self, out: Path, models: OutsideModels, views: Views) -> None:
        model = next(load_models(models))
        fed = best_fed(model, load_lesions(views, [FIT]), load_stage_part(views).whole)
        say(f"  it sees {in_words(fed)}")
        store_fed_model(model, fed, out)
        lesions = evenly(without_crops(load_lesions(views, [HELD_OUT])), _MAX_SCORED)
        auc = auc_estimate(labels_of(lesions), logits_of(fed, lesions), [each.image.patient for each in lesions])
        report = {"name": model.name, "fed": in_words(fed), "auc": auc, "warning": auc and chance_warning(auc)}
        write_json(out / REPORT_FILE, {"imported": report})

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return work.examining_held_out(6)


def chance_warning(auc: Estimate) -> str | None:
    if auc["value"] >= NEAR_CHANCE and (auc["low"] or 1) > 0.5:
        return None
    swapped = " Below 0.5, its classes may also be the other way round." * (auc["value"] < 1 - NEAR_CHANCE)
    return (
        f"The float model scores near chance or below on this data (AUC {auc['value']:.2f}). Its preprocessing may be "
        f"wrong: check --mean, --std, --takes and --context against how it was trained.{swapped} "
        "Don't rely on this bundle until you have."
    )
