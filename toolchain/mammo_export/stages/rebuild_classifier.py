"""The base's classifier as a float network that can be trained further."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mammo_export.bundles.base import FLOAT_CLASSIFIER
from mammo_export.data.roles import FIT
from mammo_export.data.store import Lesion, has_three_classes, load_lesions
from mammo_export.int8.unfold import cannot_rebuild, check_agreement, load_folded_weights
from mammo_export.networks.backbones import BACKBONES, Layout, build_backbone
from mammo_export.networks.classifier import Classifier, Fusion, FusionShape, build_locator
from mammo_export.networks.framework import start_afresh
from mammo_export.networks.input_settings import InputSettings
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.runner.workload import BUILDING, Workload
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.targets import lesion_targets
from mammo_export.workspace.contents import REPORT_FILE, Base, FloatClassifier, Views
from mammo_export.workspace.files import read_json
from mammo_export.workspace.parts import load_stage_part, read_part
from mammo_export.workspace.progress import say
from mammo_export.workspace.settings import StageSettings
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.parts.classifier import FeatureSettings

_SAMPLE = 128


class RebuildClassifier(Stage[StageSettings]):
    """Makes the base's classifier trainable: from its run's float weights, or else from its int8 ones."""

    kind, makes, revision = "rebuild-classifier", FloatClassifier, 1

    def run(self, out: Path, base: Base, views: Views) -> None:
        start_afresh(self.settings.seed)
        lesions = load_lesions(views, [FIT])
        exact = base / FLOAT_CLASSIFIER
        classifier = Classifier.load(exact) if exact.is_dir() else _rebuilt(base, lesions, self.settings.seed)

        # The new data may have a class more or fewer.
        old = classifier.fusion
        fusion = Fusion(old.shape, classifier.backbone.output_shape[-1], old.input_settings, has_three_classes(lesions))
        weights = {layer.name: layer.get_weights() for layer in old.model.layers}
        for layer in fusion.model.layers:
            if layer.weights and layer.name in weights:
                layer.set_weights(weights[layer.name])
        fusion.silence_unused_branch()
        replace(classifier, fusion=fusion).save(out)

    def seconds(self, work: Workload, recipe: Recipe) -> float:
        return BUILDING


def _rebuilt(base: Path, lesions: list[Lesion], seed: int) -> Classifier:
    part, exported = read_part(base / "features"), load_stage_part(base / "features")
    lineage = read_json(base / REPORT_FILE)["base"]
    stored = part.settings(FeatureSettings)
    name, shape = stored.backbone, lineage["fusion"]
    if not name or name not in BACKBONES or not shape:
        raise cannot_rebuild()
    layout = Layout(**stored.layout)
    backbone = build_backbone(name, exported.spec.size, pretrained=False, layout=layout)
    given = lineage["feeding"] | {"one_hot": part.spec.get("one_hot")}
    input_settings = InputSettings(**{key: value for key, value in given.items() if value is not None})
    said = exported.features(lesions[0].image.view(), lesions[0].box, NO_DESCRIPTORS)
    fusion = Fusion(FusionShape(*shape), backbone.output_shape[-1], input_settings, said.normal is not None)
    locator = build_locator(backbone) if said.location else None
    classifier = Classifier(name, backbone, fusion, exported.spec, layout, locator)

    rng = np.random.default_rng(seed)
    drawn, patches = LesionSampler(lesions, exported.spec, input_settings).draw(rng, _SAMPLE)
    descriptors, whole = lesion_targets(drawn, input_settings, rng)[1], classifier.whole()
    load_folded_weights(whole, part.read("tflite"), [patches, descriptors])
    flips = len(exported.spec.flips)  # a stored network may take only that many at a time
    chunks = [
        (patches[start : start + flips], descriptors[start : start + flips]) for start in range(0, _SAMPLE, flips)
    ]
    correlation = check_agreement(
        whole.predict([patches, descriptors], verbose=0)["logit"],
        np.array([exported.network(patch=some, descriptors=given)["logit"] for some, given in chunks]),
    )
    say(f"  rebuilt from int8; its logits correlate {correlation} with the bundle's")
    return classifier
