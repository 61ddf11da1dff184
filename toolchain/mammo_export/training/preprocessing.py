"""The patch and the inputs that were chosen for a classifier."""

from pathlib import Path

from mammo_export.networks.input_settings import InputSettings
from mammo_export.workspace.files import read_json, write_json
from mammo_infer.preprocess.patches import PatchSpec

PATCH_FILE, INPUT_SETTINGS_FILE = "patch.json", "feeding.json"
DESIGN_FILE = "design.json"  # if a search chose the network too: its settings


def read_choice(folder: Path) -> tuple[PatchSpec, InputSettings]:
    input_settings = read_json(folder / INPUT_SETTINGS_FILE) if (folder / INPUT_SETTINGS_FILE).exists() else {}
    return PatchSpec(**read_json(folder / PATCH_FILE)), InputSettings(**input_settings)


def copy_choice(folder: Path, out: Path, size: int) -> None:
    """With a patch of another size."""
    patch, input_settings = read_choice(folder)
    write_json(out / PATCH_FILE, patch.to_dict() | {"size": size})
    write_json(out / INPUT_SETTINGS_FILE, input_settings.to_dict())
