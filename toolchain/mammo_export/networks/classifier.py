"""The concatenated network: an image branch and a descriptor branch, mixed by a fusion ratio."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mammo_export.networks.backbones import Layout, build_backbone
from mammo_export.networks.framework import keras, layers, tf
from mammo_export.networks.input_settings import InputSettings
from mammo_export.networks.weights import load_weights, save_weights
from mammo_export.workspace.files import read_json, write_json
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.preprocess.patches import PatchSpec


class FusionShape(NamedTuple):
    """The paper's seven variables, with its starting values. Dropouts and the image's share are percentages."""

    image_units: int = 10
    image_dropout: int = 20
    descriptor_units: int = 40
    descriptor_dropout: int = 20
    joint_units: int = 100
    joint_dropout: int = 20
    image_share: int = 50


class Fusion:
    """The layers above the backbone. They are kept loose, so that they also make one flat model with it."""

    def __init__(
        self,
        shape: FusionShape,
        feature_width: int,
        input_settings: InputSettings | None = None,
        three_classes: bool = False,
    ) -> None:
        self.shape, self.input_settings, self.three_classes = shape, input_settings or InputSettings(), three_classes
        self.no_descriptors = self.input_settings.encode([NO_DESCRIPTORS])

        def dense(units: int, name: str, activation: str | None = "relu") -> layers.Dense:
            return layers.Dense(units, activation, name=name, dtype="float32")

        def dropout(percent: int) -> layers.Dropout:
            return layers.Dropout(percent / 100, dtype="float32")

        self._embedding = dense(shape.image_units, "embedding")
        self._image = [
            dropout(shape.image_dropout),
            layers.Rescaling(shape.image_share / 100, name="image_share", dtype="float32"),
        ]
        self._descriptors = [
            dense(shape.descriptor_units, "descriptor_dense"),
            dropout(shape.descriptor_dropout),
            layers.Rescaling(1 - shape.image_share / 100, name="descriptor_share", dtype="float32"),
        ]
        self._joint = [
            layers.Concatenate(name="joined", dtype="float32"),
            dense(shape.joint_units, "joint_dense"),
            dropout(shape.joint_dropout),
            dense(1, "logit", None),
        ]
        self.normal = dense(1, "normal", None)
        features = keras.Input((feature_width,))
        self.model = self.on_top_of(features, features)
        self.silence_unused_branch()

    def on_top_of(self, source: tf.Tensor, features: tf.Tensor) -> keras.Model:
        descriptors = keras.Input(self.no_descriptors.shape[1:], name="descriptors")
        embedding = self._embedding(features)
        logit = _chain(self._joint, [_chain(self._image, embedding), _chain(self._descriptors, descriptors)])
        third = {"normal": self.normal(features)} if self.three_classes else {}
        return keras.Model([source, descriptors], {"logit": logit, "embedding": embedding, **third})

    def silence_unused_branch(self) -> None:
        """A ReLU layer that is all zeros gets no gradient, and so stays that way."""
        if unused := self._unused():
            unused.set_weights([0 * weights for weights in unused.get_weights()])

    def _unused(self) -> layers.Dense | None:
        return {"image": self._descriptors[0], "descriptors": self._embedding}.get(self.input_settings.branches)

    def logits(self, features: tf.Tensor, descriptors: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.model([features, descriptors], training=training)["logit"][:, 0]


@dataclass(frozen=True)
class Classifier:
    backbone_name: str
    backbone: keras.Model
    fusion: Fusion
    patch: PatchSpec
    layout: Layout = field(default_factory=Layout)
    locator: keras.Model | None = None

    @classmethod
    def load(cls, folder: Path, allow_bfloat16: bool = False) -> "Classifier":
        stored = read_json(folder / "network.json")
        patch, layout = PatchSpec(**stored["patch"]), Layout(**stored.get("layout", {}))
        backbone = build_backbone(stored["backbone"], patch.size, False, allow_bfloat16, layout)
        input_settings, three_classes = InputSettings(**stored.get("feeding", {})), stored.get("three_classes", False)
        fusion = Fusion(FusionShape(**stored["fusion"]), backbone.output_shape[-1], input_settings, three_classes)
        locator = build_locator(backbone) if (folder / "locator.npz").exists() else None
        classifier = cls(stored["backbone"], backbone, fusion, patch, layout, locator)
        for name, model in classifier.models().items():
            load_weights(model, folder / f"{name}.npz")
        return classifier

    def models(self) -> dict[str, keras.Model]:
        locator = {"locator": self.locator} if self.locator else {}
        return {"backbone": self.backbone, "fusion": self.fusion.model, **locator}

    def save(self, folder: Path) -> None:
        for name, model in self.models().items():
            save_weights(model, folder / f"{name}.npz")
        described = {
            "backbone": self.backbone_name,
            "fusion": self.fusion.shape._asdict(),
            "patch": self.patch.to_dict(),
            "feeding": self.fusion.input_settings.to_dict(),
            "three_classes": self.fusion.three_classes,
            "layout": self.layout.to_dict(),
        }
        write_json(folder / "network.json", described)

    def whole(self) -> keras.Model:
        """One flat model that shares this one's weights."""
        model = self.fusion.on_top_of(self.backbone.input, self.backbone.output)
        if not self.locator:
            return model
        return keras.Model(model.inputs, model.output | {"location": self.locator.layers[-1](self.backbone.output)})


def build_locator(backbone: keras.Model) -> keras.Model:
    """From a backbone's features to the mass's offset from the middle, and its radius, as shares of the patch."""
    return linear_output(backbone, "location", 3)


def linear_output(backbone: keras.Model, name: str, units: int) -> keras.Model:
    features = keras.Input(backbone.output_shape[1:])
    return keras.Model(features, layers.Dense(units, kernel_initializer="zeros", name=name, dtype="float32")(features))


def _chain(steps: list[keras.layers.Layer], x: "tf.Tensor | list[tf.Tensor]") -> tf.Tensor:
    for layer in steps:
        x = layer(x)
    return x
