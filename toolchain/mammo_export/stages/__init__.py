"""The table of stages. Each is one module here, with its settings, inputs, cost and revision."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name

from mammo_export.runner.stage import Stage


class _StageTable(Mapping[str, type[Stage]]):
    """A stage is imported on first use, since many take seconds to load TensorFlow."""

    def __init__(self, classes: dict[str, str]) -> None:
        self._classes = classes

    def __getitem__(self, kind: str) -> type[Stage]:
        stage: type[Stage] = resolve_name(f"{__name__}.{self._classes[kind]}")
        return stage

    def __iter__(self) -> Iterator[str]:
        return iter(self._classes)

    def __len__(self) -> int:
        return len(self._classes)


STAGES = _StageTable(
    {
        "split": "split:SplitPatients",
        "views": "views:MakeViews",
        "label-marks": "label_marks:LabelMarks",
        "add-false-alarms": "add_false_alarms:AddFalseAlarms",
        "fold-views": "fold_views:FoldViews",
        "pool": "pool:PoolFolds",
        "keep": "keep:KeepPart",
        "rebuild-finder": "rebuild_finder:RebuildFinder",
        "rebuild-classifier": "rebuild_classifier:RebuildClassifier",
        "choose-preprocessing": "choose_preprocessing:ChoosePreprocessing",
        "train-scope": "train_scope:TrainScope",
        "train-finder": "train_finder:TrainFinder",
        "ask-finders": "ask_finders:AskFinders",
        "search-finder": "search_finder:SearchFinder",
        "train-gan": "train_gan:TrainGan",
        "train-classifier": "train_classifier:TrainClassifier",
        "ask-teachers": "ask_teachers:AskTeachers",
        "search-student": "search_student:SearchStudent",
        "search-fusion": "search_fusion:SearchFusion",
        "quantize-finder": "quantize_finder:QuantizeFinder",
        "quantize-classifier": "quantize_classifier:QuantizeClassifier",
        "convert-model": "convert_model:ConvertModel",
        "feed-model": "feed_model:FeedModel",
        "quantize-model": "quantize_model:QuantizeModel",
        "report-model": "report_model:ReportModel",
        "measures": "measures:UseMeasures",
        "select-features": "select_features:SelectFeatures",
        "fit-svm": "fit_svm:FitSvm",
        "fit-linear": "fit_linear:FitLinear",
        "tune-trees": "tune_trees:TuneTrees",
        "fit-trees": "fit_trees:FitTrees",
        "calibrate": "calibrate:Calibrate",
        "bundle": "bundle:AssembleBundle",
        "verify": "verify:Verify",
        "replace-scope": "replace_scope:ReplaceScope",
        "score": "score:Score",
    }
)
