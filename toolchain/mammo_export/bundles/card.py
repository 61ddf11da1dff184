"""The model card, written from a bundle's index so that it can't drift from the model."""

from typing import Any

from mammo_export.bundles.card_development import development_sections
from mammo_export.data.roles import HELD_OUT
from mammo_export.templates.tables import evaluation_tables, plain, table
from mammo_infer.modalities import modality_named
from mammo_infer.parts.index import BundleIndex

_HEADS = {"svm": "SVM with a Gaussian kernel", "linear": "linear", "three-class-trees": "LightGBM, for three classes"}


def model_card(index: BundleIndex) -> str:
    reports, counts = index.results["training"], _counts_by_role(index)
    base = next((report["base"] for report in reports.values() if "base" in report), None)
    sections = [
        f"# Model card: {plain(index.name)} {plain(index.version)}\n",
        "Written by `mammo-export` from `bundle.json`.\n",
        "## Limits\n",
        _limits(index, counts),
        "## Test results\n",
        *_evaluations(index.results["evaluations"]),
        "## Data\n",
        index.recipe["data_notes"].strip() + "\n",
        _counts(counts),
        _roles({stage["run"] for stage in index.recipe["stages"].values()}, _folded_split(index)),
        *(
            [f"Parts of it come from {plain(base['name'])} {plain(base['version'])}, and so from that one's data.\n"]
            if base
            else []
        ),
        *(f"{notes}\n" for notes in (base["data_notes"] if base else [])),
        "## Model\n",
        _design(index.parts),
        *development_sections(index, pooled=bool(_folded_split(index))),
    ]
    return "\n".join(section for section in sections if section.strip())


def _folded_split(index: BundleIndex) -> dict[str, Any]:
    """The split's settings, if it dealt folds."""
    splits = [stage for stage in index.recipe["stages"].values() if stage["run"] == "split"]
    return next((stage for stage in splits if stage.get("folds", 1) > 1 and stage["held_out"] < 1), {})


def _counts_by_role(index: BundleIndex) -> dict[str, dict[str, int]]:
    reports, split = index.results["training"].values(), _folded_split(index)
    counts: dict[str, dict[str, int]] = next((report["counts"] for report in reports if "counts" in report), {})
    if counts and split and not split.get("one_finder"):
        return {"training": {key: sum(each[key] for each in counts.values()) for key in counts[HELD_OUT]}}
    return counts


def _roles(kinds: set[str], split: dict[str, Any]) -> str:
    if split:
        fitted = "the head, the calibration" if "fit-trees" in kinds else "the calibration"
        pooled = (
            f"The classifier trains on all of them, and {split['folds']} more times, each without one fold.\n"
            f"The pooled out-of-fold scores fit {fitted} and the thresholds.\n"
        )
        if "train-finder" not in kinds:
            return pooled
        if split.get("one_finder"):
            return pooled + "The finder never sees the held-out patients, and they alone calibrate whole images.\n"
        return pooled + "The finder is trained in the same way.\n"
    has_fitted_head = kinds & {"fit-svm", "fit-linear", "tune-trees"}
    if "train-classifier" in kinds and not has_fitted_head:
        return (
            "Networks train on the fit and validation patients. The held-out patients fit the head, the calibration\n"
            "and the thresholds, and verify the export.\n"
        )
    trained = "It learns from the fit and validation patients." if has_fitted_head else "Nothing was trained."
    generated = " A GAN's patches, painted from the fit patients', served in training only." * ("train-gan" in kinds)
    return f"{trained}{generated} The held-out patients fit the calibration and the thresholds.\n"


def trained_on_normals(index: BundleIndex) -> bool:
    """Whether its networks did, in this run or an earlier one."""
    reports = index.results["training"].values()
    counts = [each for role, each in _counts_by_role(index).items() if role != HELD_OUT]
    return any(each["normal_images"] for each in counts) or any(
        report["base"]["trained_on_normals"] for report in reports if "base" in report
    )


def _counts(counts: dict[str, dict[str, int]]) -> str:
    titles = {
        "patients": "Patients",
        "mammograms": "Whole images",
        "normal_images": "Normal images",
        "crops": "Crops",
        "masses": "Masses",
        "malignant": "Malignant masses",
    }
    if _unboxed(counts):
        titles |= {"unboxed_images": "Images with a label but no box", "unboxed_malignant": "Malignant ones of those"}
    rows = [(role, *(each[key] for key in titles)) for role, each in counts.items() if each["patients"]]
    return table(["Role", *titles.values()], rows)


def _unboxed(counts: dict[str, dict[str, int]]) -> bool:
    return any(each.get("unboxed_images") for each in counts.values())


def _limits(index: BundleIndex, counts: dict[str, dict[str, int]]) -> str:
    parts, stages = index.parts, index.recipe["stages"].values()
    limits = [
        "This is research software, not a medical device.",
        "It looks for masses only. It does not look for calcifications.",
        '"No mass found" does not mean healthy: masses are missed.',
    ]
    if share := parts.get("calibration", {}).get("malignant_share"):
        limits.append(
            f"Probabilities come from a set in which {share:.0%} of the masses were malignant. "
            "They are not risks in a screening population."
        )
    if counts and not trained_on_normals(index):
        limits.append("Every training image held a mass. The model has never seen a normal breast, and will mark many.")
    if parts["view"]["kind"].startswith("whole"):
        limits.append("It judges the whole image, and can't say where a mass is.")
        if any(stage.get("locate") for stage in stages):
            limits[-1] = "It judges the whole image. Its `location` is a guess that every image gets, not a finding."
    elif _unboxed(counts):
        limits.append(
            "Where a breast had no box, the finder's marks took its label. Those lesions are model-labelled, and some "
            "are wrong, so trust the whole image's probability more than a mass's."
        )
    calibration = parts.get("calibration")
    if calibration and calibration["mass"] == calibration["described_mass"] and parts["view"]["kind"] == "trimmed":
        limits.append("Its data had no descriptors. Give it none: its probabilities are not calibrated for them.")
    limits += modality_named(index.modality).limits
    if "finder" in parts:
        limits.append("A found mass's probability assumes that it is a mass. The finder's score says how sure that is.")
    return "".join(f"- {limit}\n" for limit in limits)


def _evaluations(evaluations: dict[str, Any]) -> list[str]:
    if not evaluations:
        return ["None yet. `mammo-export evaluate BUNDLE --data MANIFEST --out DIR --record TITLE` adds them.\n"]
    return [
        "Measured on this bundle, through the runtime. A mark is a hit when its centre lies in a true box. A cancer\n"
        "is found and flagged when a listed mark hits it, and both that mark and the image are labelled suspicious.\n",
        *(f"### {plain(title)}\n\n{evaluation_tables(results)}" for title, results in evaluations.items()),
    ]


def _design(parts: dict[str, Any]) -> str:
    def steps(listed: list[dict[str, Any]]) -> list[str]:
        return [
            " ".join(
                str(value) if key == "step" else f"{key}={value if isinstance(value, str) else format(value, 'g')}"
                for key, value in step.items()
            )
            for step in listed
        ]

    patch, whole = parts["features"]["patch"], parts["view"]["kind"].startswith("whole")
    source = f"int8 {backbone}" if (backbone := parts["features"].get("backbone")) else "hand-crafted measures"
    subject = "breast" if whole else "box"
    rows = [
        ("Preprocessing", ", ".join(steps(parts["view"]["steps"]) + steps(patch["steps"])) or "none"),
        (
            "Classifier",
            f"{source}, {patch['size']} px, {patch['context']:g} times the {subject}",
        ),
    ]
    if selection := parts.get("selection"):
        rows.append(("Selection", f"{len(selection['indices'])} values"))
    if head := _HEADS.get(parts.get("head", {}).get("kind")):
        rows.append(("Head", head))
    if finder := parts.get("finder"):
        drawn = finder["kind"].replace("-", " ")
        rows.append(("Finder", f"int8 {drawn} over the breast at {finder['height']}x{finder['width']} px"))
    if scope := parts.get("scope"):
        rows.append(("Scope check", f"int8 network on a {scope['size']} px thumbnail"))
    if calibration := parts.get("calibration"):
        scales = {"a mass": "mass", "a described mass": "described_mass"} | ({"an image": "image"} if finder else {})
        scales = {"an image": "image"} if whole else scales
        if parts["view"]["kind"] == "scan":
            del scales["a described mass"]
        rows.append(
            (
                "Flagged from",
                ", ".join(f"{calibration[key]['threshold']:.3f} for {title}" for title, key in scales.items()),
            )
        )
        if finder:
            rows.append(("Listed from", f"a finder score of {calibration['min_score']:.3f}"))
    return table(["Part", "Setting"], rows)
