"""What a stage's folder may hold."""

from pathlib import Path
from typing import Annotated

# What a folder holds. A stage's `run` annotates its inputs with these, and a recipe is checked against them.
Rows = Annotated[Path, "the manifests' rows"]
WrittenRecipe = Annotated[Path, "the recipe"]
Base = Annotated[Path, "the bundle to start from"]
Negatives = Annotated[Path, "pictures to refuse"]
Split = Annotated[Path, "a split"]
Views = Annotated[Path, "views"]
FoldPool = Annotated[Path, "each fold's networks"]
Preprocessing = Annotated[Path, "a choice of preprocessing"]
FloatFinder = Annotated[Path, "a float finder"]
FloatClassifier = Annotated[Path, "a float classifier"]
GanGenerator = Annotated[Path, "a GAN's generator"]
BundlePart = Annotated[Path, "an exported part"]
DraftBundle = Annotated[Path, "a bundle"]
Measurements = Annotated[Path, "a result"]


# Inputs that no stage makes.
DATA, BASE, NEGATIVES = "data", "@base", "@negatives"
SOURCES = {DATA: Rows, "recipe": WrittenRecipe, BASE: Base, NEGATIVES: Negatives}

# What a stage leaves in this subfolder is copied to the top of the run's folder.
PUBLISH = "publish"
# A subfolder that lets an unfinished stage resume. It is deleted when the stage is whole.
CHECKPOINTS = "checkpoints"
# What a stage measured. The bundle keeps it, so it must name no patient and no path.
REPORT_FILE = "report.json"
# A training stage's losses, and a search's scores.
CURVE_FILE, TRIALS_FILE = "curve.log", "trials.json"
