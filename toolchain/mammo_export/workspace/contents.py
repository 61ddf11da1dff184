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
FinderShape = Annotated[Path, "a choice of the finder's shape"]
SoftMaps = Annotated[Path, "teachers' maps"]
FloatClassifier = Annotated[Path, "a float classifier"]
GanGenerator = Annotated[Path, "a GAN's generator"]
OutsideModels = Annotated[Path, "models that were trained elsewhere"]
ConvertedModel = Annotated[Path, "such a model as float TFLite"]
FedModel = Annotated[Path, "such a model, with the way to feed it"]
SoftLabels = Annotated[Path, "teachers' answers"]
BundlePart = Annotated[Path, "an exported part"]
DraftBundle = Annotated[Path, "a bundle"]
Measurements = Annotated[Path, "a result"]


# Inputs that no stage makes.
DATA, BASE, NEGATIVES, MODELS = "data", "@base", "@negatives", "@models"
SOURCES = {DATA: Rows, "recipe": WrittenRecipe, BASE: Base, NEGATIVES: Negatives, MODELS: OutsideModels}

# What a stage leaves in this subfolder is copied to the top of the run's folder.
PUBLISH = "publish"
# A subfolder that lets an unfinished stage resume. It is deleted when the stage is whole.
CHECKPOINTS = "checkpoints"
# What a stage measured. The bundle keeps it, so it must name no patient and no path.
REPORT_FILE = "report.json"
# A subfolder with a twin, for accelerators, of each network's files.
ACCELERATORS = "accelerators"
# The error that each layer of a quantized network adds.
LAYERS_FILE = "layers.json"
# The teachers' logit for each lesion, by its key.
SOFT_LABELS_FILE = "soft-labels.json"
# A training stage's losses, and a search's scores.
CURVE_FILE, TRIALS_FILE = "curve.log", "trials.json"
