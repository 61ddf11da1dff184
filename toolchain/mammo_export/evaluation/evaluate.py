"""The `evaluate` command: choose the test rows, measure, and write the results."""

from pathlib import Path

from mammo_export.data.cases import Case, load_cases, read_cases
from mammo_export.data.split import TEST, check_no_overlap, known_roles
from mammo_export.errors import DataError
from mammo_export.evaluation.images import measure_images
from mammo_export.evaluation.masses import measure_masses
from mammo_export.evaluation.page import report_page
from mammo_export.evaluation.subjects import load_subjects
from mammo_export.evaluation.tables import evaluation_tables
from mammo_export.export.assemble import seal
from mammo_export.files import write_json
from mammo_export.run_folder import open_bundle, stages_behind
from mammo_infer.bundle import Bundle
from mammo_infer.classifier import LesionNetwork
from mammo_infer.manifest import read_manifest
from mammo_infer.model import Model
from mammo_infer.reports.files import replacing


def evaluate_bundle(
    name_or_path: str, manifests: list[Path], out: Path, record: str | None, into: str | None = None
) -> str:
    bundle = open_bundle(name_or_path)
    model, behind = Model.load(bundle.folder), stages_behind(bundle)
    keeper = open_bundle(into) if into else bundle
    if record:  # sealing would vouch for a damaged file
        for name in keeper.checksums:
            keeper.read(name)
    tested, training = rows_to_test(manifests, bundle)
    out.mkdir(parents=True, exist_ok=True)

    columns = {row.where: row.columns for manifest in manifests for row in read_manifest(manifest)}
    subjects, unread = load_subjects(model, tested, columns)
    if not training and "data" in behind:
        roles = known_roles(bundle.folder.parent)
        training = [case for case in load_cases(behind["data"]) if roles.get(case.patient, TEST) != TEST]
    masses, mass_answers, no_pixels = measure_masses(model, subjects, training)
    images, image_answers, marks = measure_images(model, subjects)
    results = {
        "model": vars(model.name),
        "patients": len({subject.patient for subject in subjects}),
        "images_not_analysed": unread,
        "masses": masses,
        "images": images,
    }
    if behind and isinstance(model.features, LesionNetwork):
        from mammo_export.evaluation.lineup import measure_lineup  # only this needs TensorFlow

        results["side_by_side"] = measure_lineup(bundle, model, behind, subjects)
    write_json(out / "results.json", results)
    page = report_page(results, mass_answers, no_pixels, image_answers, marks, behind)
    with replacing(out / "report.html") as draft:
        draft.write_text(page, "utf-8", "backslashreplace")
    if record:
        keeper.index["results"].setdefault("siblings" if into else "evaluations", {})[record] = results
        seal(keeper.folder, keeper.index)
    return evaluation_tables(results)


def rows_to_test(manifests: list[Path], bundle: Bundle) -> tuple[list[Case], list[Case]]:
    """Those, and the manifests' training rows."""
    cases = read_cases(manifests)
    check_no_overlap(cases)
    training = [case for case in cases if case.split not in (TEST, None)]
    seen = {case.patient for case in training}
    tested = [case for case in cases if case.patient not in seen]
    if not tested:
        raise DataError("no row has the split 'test'")
    _refuse_training_patients(tested, bundle.folder.parent)
    return tested, training


def _refuse_training_patients(tested: list[Case], run_folder: Path) -> None:
    """A bundle names no patient, but the run folder around it does."""
    roles = known_roles(run_folder)
    for case in tested:
        if roles.get(case.patient, TEST) != TEST:
            raise DataError(
                f"{case.where}: this bundle was trained on patient {case.patient}; "
                f"the patients that it never saw are in {run_folder / 'test.csv'}"
            )
