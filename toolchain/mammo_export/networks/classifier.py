"""The concatenated network: an image branch and a descriptor branch, mixed by a fusion ratio."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from mammo_export.files import read_json, write_json
from mammo_export.networks.backbones import build_backbone
from mammo_export.networks.framework import keras, layers, tf
from mammo_export.networks.weights import load_weights, save_weights
from mammo_infer.descriptors import ENCODED_WIDTH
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
    """The layers above the backbone. They are kept loose because tfmot rejects a model inside a model."""

    def __init__(self, shape: FusionShape, feature_width: int) -> None:
        self.shape = shape
        self._embedding = layers.Dense(shape.image_units, activation="relu", name="embedding")
        self._image = [
            layers.Dropout(shape.image_dropout / 100),
            layers.Rescaling(shape.image_share / 100, name="image_share"),
        ]
        self._descriptors = [
            layers.Dense(shape.descriptor_units, activation="relu", name="descriptor_dense"),
            layers.Dropout(shape.descriptor_dropout / 100),
            layers.Rescaling(1 - shape.image_share / 100, name="descriptor_share"),
        ]
        self._joint = [
            layers.Concatenate(name="joined"),
            layers.Dense(shape.joint_units, activation="relu", name="joint_dense"),
            layers.Dropout(shape.joint_dropout / 100),
            layers.Dense(1, name="logit"),
        ]
        features = keras.Input((feature_width,))
        self.model = self.on_top_of(features, features)

    def on_top_of(self, source: tf.Tensor, features: tf.Tensor) -> keras.Model:
        descriptors = keras.Input((ENCODED_WIDTH,), name="descriptors")
        embedding = self._embedding(features)
        logit = _chain(self._joint, [_chain(self._image, embedding), _chain(self._descriptors, descriptors)])
        return keras.Model([source, descriptors], {"logit": logit, "embedding": embedding})

    def logits(self, features: tf.Tensor, descriptors: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.model([features, descriptors], training=training)["logit"][:, 0]


@dataclass(frozen=True)
class Classifier:
    backbone_name: str
    backbone: keras.Model
    fusion: Fusion
    patch: PatchSpec

    @classmethod
    def load(cls, folder: Path, allow_bfloat16: bool = False) -> "Classifier":
        stored = read_json(folder / "network.json")
        patch = PatchSpec(**stored["patch"])
        backbone = build_backbone(stored["backbone"], patch.size, pretrained=False, allow_bfloat16=allow_bfloat16)
        fusion = Fusion(FusionShape(**stored["fusion"]), backbone.output_shape[-1])
        load_weights(backbone, folder / "backbone.npz")
        load_weights(fusion.model, folder / "fusion.npz")
        return cls(stored["backbone"], backbone, fusion, patch)

    def save(self, folder: Path) -> None:
        save_weights(self.backbone, folder / "backbone.npz")
        save_weights(self.fusion.model, folder / "fusion.npz")
        described = {"backbone": self.backbone_name, "fusion": self.fusion.shape._asdict(), "patch": asdict(self.patch)}
        write_json(folder / "network.json", described)

    def whole(self) -> keras.Model:
        """One flat model that shares this one's weights."""
        return self.fusion.on_top_of(self.backbone.input, self.backbone.output)

    def logits(self, patches: tf.Tensor, descriptors: tf.Tensor) -> tf.Tensor:
        return self.fusion.logits(self.backbone(patches, training=False), descriptors)


def _chain(steps: list[keras.layers.Layer], x: "tf.Tensor | list[tf.Tensor]") -> tf.Tensor:
    for layer in steps:
        x = layer(x)
    return x
