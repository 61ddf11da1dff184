"""Make the hand-crafted measures a bundle's feature source. There is nothing to train."""

from pathlib import Path

from mammo_export.export.parts import write_part
from mammo_export.files import read_json
from mammo_export.stage import Preprocessing, StageSettings


class Settings(StageSettings):
    pass


def run(_settings: Settings, out: Path, preprocessing: Preprocessing) -> None:
    write_part(out, "features", {"kind": "measures", "patch": read_json(preprocessing / "patch.json")})
