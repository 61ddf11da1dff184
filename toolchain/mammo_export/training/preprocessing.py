"""The patch and the inputs that were chosen for a classifier."""

from pathlib import Path

from mammo_export.networks.input_settings import InputSettings
from mammo_export.workspace.files import read_json
from mammo_infer.preprocess.patches import PatchSpec

PATCH_FILE, INPUT_SETTINGS_FILE = "patch.json", "feeding.json"


def read_choice(folder: Path) -> tuple[PatchSpec, InputSettings]:
    input_settings = read_json(folder / INPUT_SETTINGS_FILE) if (folder / INPUT_SETTINGS_FILE).exists() else {}
    return PatchSpec(**read_json(folder / PATCH_FILE)), InputSettings(**input_settings)
