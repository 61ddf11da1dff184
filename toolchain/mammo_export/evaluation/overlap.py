"""Whether the test rows could be checked against the patients that a bundle learned from."""

from typing import Any

from mammo_export.bundles.base import knows_its_bases_patients
from mammo_export.data.roles import known_roles
from mammo_export.workspace.opening import stages_behind
from mammo_infer.parts.bundle import Bundle

_UNCHECKED = (
    "Could not check whether this data holds {whose} training patients: {cause}. If it does, the figures are too good. "
    "{remedy}."
)
_BY_HAND = "that none of these patients is in the data that its model card names"


def training_patients(bundle: Bundle) -> dict[str, Any]:
    """For an evaluation's results. They may be recorded in a bundle, so this names no path."""
    run = bundle.folder.parent
    is_anothers_run = (run / "stages").is_dir() and not stages_behind(bundle)
    if bundle.shipped:
        whose, cause, remedy = "the model's", "a shipped bundle lists no patients", f"Make sure {_BY_HAND}"
    elif not known_roles(run) or is_anothers_run:
        whose, cause = "the model's", "the bundle is not beside its run's patients.json"
        remedy = f"Evaluate it in its run's folder, or make sure {_BY_HAND}"
    elif not knows_its_bases_patients(bundle):
        whose, cause = "all of the model's", "its run lists its own, but not those of the bundle that it started from"
        remedy = "Make sure that none of these patients is in that bundle's data"
    else:
        return {"checked": True}
    return {"checked": False, "warning": _UNCHECKED.format(whose=whose, cause=cause, remedy=remedy)}
