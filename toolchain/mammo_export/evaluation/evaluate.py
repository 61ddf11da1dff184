"""The `evaluate` command: choose the test rows, measure, and write the results."""

from collections.abc import Sequence
from pathlib import Path

from mammo_export.bundles.sealing import seal
from mammo_export.data.cases import load_cases
from mammo_export.data.roles import TEST, known_roles
from mammo_export.data.subjects import load_subjects, rows_to_test
from mammo_export.evaluation.case_table import write_cases
from mammo_export.evaluation.grouping import measure_by, read_groups
from mammo_export.evaluation.images import measure_images
from mammo_export.evaluation.masses import measure_masses
from mammo_export.evaluation.overlap import training_patients
from mammo_export.evaluation.page import report_page
from mammo_export.templates.environment import render
from mammo_export.workspace.files import write_json
from mammo_export.workspace.opening import open_bundle, stages_behind
from mammo_infer.analysis.model import Model
from mammo_infer.domain.errors import UsageError
from mammo_infer.inputs.manifest import read_manifest
from mammo_infer.parts.classifier import LesionNetwork
from mammo_infer.reports.files import replacing

_CASES_FILE = "answers.csv"


def evaluate_bundle(
    name_or_path: str,
    manifests: list[Path],
    out: Path,
    record: str | None,
    into: str | None = None,
    group_by: Sequence[str] = (),
) -> str:
    bundle = open_bundle(name_or_path)
    model, behind = Model.load(bundle.folder), stages_behind(bundle)
    keeper = open_bundle(into) if into else bundle
    if record:  # sealing would vouch for a damaged file
        for name in keeper.checksums:
            keeper.read(name)
    tested, training = rows_to_test(manifests, bundle)
    columns = {row.where: row.columns for manifest in manifests for row in read_manifest(manifest)}
    groups = read_groups(list(group_by), tested, columns)
    if any(manifest.resolve() == (out / _CASES_FILE).resolve() for manifest in manifests):
        raise UsageError(f"{out / _CASES_FILE} is a manifest, and would be overwritten; name another folder")
    out.mkdir(parents=True, exist_ok=True)

    subjects, unread = load_subjects(model, tested, columns)
    if not training and "data" in behind:
        roles = known_roles(bundle.folder.parent)
        training = [case for case in load_cases(behind["data"]) if roles.get(case.patient, TEST) != TEST]
    masses, mass_answers, no_pixels = measure_masses(model, subjects, training)
    images, image_answers, marks = measure_images(model, subjects)
    results = {
        "model": vars(model.name),
        "patients": len({subject.patient for subject in subjects}),
        "training_patients": training_patients(bundle),
        "images_not_analysed": unread,
        "masses": masses,
        "images": images,
    }
    if behind and isinstance(model.masses.features, LesionNetwork):
        from mammo_export.evaluation.lineup import measure_lineup  # only this needs TensorFlow

        results["side_by_side"] = measure_lineup(bundle, model, behind, subjects)
    recorded = dict(results)  # a column's values may name patients or places, which a bundle never holds
    if groups:
        series = {"masses": next(iter(mass_answers.values()), []), "images": image_answers}
        results["group_by"] = {name: measure_by(groups, answers) for name, answers in series.items() if answers}
    write_json(out / "results.json", results)
    write_cases(out / _CASES_FILE, tested, mass_answers, image_answers, groups)
    page = report_page(results, mass_answers, no_pixels, image_answers, marks, behind)
    with replacing(out / "report.html") as draft:
        draft.write_text(page, "utf-8", "backslashreplace")
    if record:
        keeper.index.results.setdefault("siblings" if into else "evaluations", {})[record] = recorded
        seal(keeper.folder, keeper.index)
    return render("evaluation/summary.md.j2", results=results)
