"""The base's classifier as a float network that can be trained further."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mammo_export.data.split import FIT
from mammo_export.data.store import Lesion, has_three_classes, load_lesions
from mammo_export.export.parts import load_stage_part, read_part
from mammo_export.files import read_json
from mammo_export.networks.backbones import BACKBONES, Layout, build_backbone
from mammo_export.networks.classifier import Classifier, Fusion, FusionShape, build_locator
from mammo_export.networks.feeding import Feeding
from mammo_export.networks.framework import start_afresh
from mammo_export.reuse.base import FLOAT_CLASSIFIER
from mammo_export.reuse.unfold import cannot_rebuild, check_agreement, load_folded_weights
from mammo_export.stage import REPORT_FILE, Base, StageSettings, Views, say
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.training.targets import lesion_targets
from mammo_infer.descriptors import NO_DESCRIPTORS

_SAMPLE = 128


class Settings(StageSettings):
    pass


def run(settings: Settings, out: Path, base: Base, views: Views) -> None:
    start_afresh(settings.seed)
    lesions = load_lesions(views, [FIT])
    exact = base / FLOAT_CLASSIFIER
    classifier = Classifier.load(exact) if exact.is_dir() else _rebuilt(base, lesions, settings.seed)

    # The new data may have a class more or fewer.
    old = classifier.fusion
    fusion = Fusion(old.shape, classifier.backbone.output_shape[-1], old.feeding, has_three_classes(lesions))
    weights = {layer.name: layer.get_weights() for layer in old.model.layers}
    for layer in fusion.model.layers:
        if layer.weights and layer.name in weights:
            layer.set_weights(weights[layer.name])
    fusion.silence_unused_branch()
    replace(classifier, fusion=fusion).save(out)


def _rebuilt(base: Path, lesions: list[Lesion], seed: int) -> Classifier:
    part, exported = read_part(base / "features")[1], load_stage_part(base / "features")
    lineage = read_json(base / REPORT_FILE)["base"]
    name, shape = part.spec["backbone"], lineage["fusion"]
    if name not in BACKBONES or not shape:
        raise cannot_rebuild()
    layout = Layout(**part.spec.get("layout", {}))
    backbone = build_backbone(name, exported.spec.size, pretrained=False, layout=layout)
    feeding = Feeding(one_hot=part.spec.get("one_hot"), **lineage["feeding"])
    said = exported.features(lesions[0].image.view(), lesions[0].box, NO_DESCRIPTORS)
    fusion = Fusion(FusionShape(*shape), backbone.output_shape[-1], feeding, said.normal is not None)
    locator = build_locator(backbone) if said.location else None
    classifier = Classifier(name, backbone, fusion, exported.spec, layout, locator)

    rng = np.random.default_rng(seed)
    drawn, patches = LesionSampler(lesions, exported.spec, feeding).draw(rng, _SAMPLE)
    descriptors, whole = lesion_targets(drawn, feeding, rng)[1], classifier.whole()
    load_folded_weights(whole, part.read("tflite"), [patches, descriptors])
    flips = len(exported.spec.flips)
    chunks = [
        (patches[start : start + flips], descriptors[start : start + flips]) for start in range(0, _SAMPLE, flips)
    ]
    correlation = check_agreement(
        whole.predict([patches, descriptors], verbose=0)["logit"],
        np.array([exported.network(patch=some, descriptors=given)["logit"] for some, given in chunks]),
    )
    say(f"  rebuilt from int8; its logits correlate {correlation} with the bundle's")
    return classifier
