"""What the classifier minimizes, with or without a teacher."""

from dataclasses import dataclass

from pydantic import Field

from mammo_export.networks.classifier import Classifier, Fusion
from mammo_export.networks.framework import keras, tf
from mammo_export.training.loop import TrainingSettings
from mammo_export.workspace.settings import Added

_MAX_BLEND = 0.8


class DistillationSettings(TrainingSettings):
    temperature: float = Field(2.0, gt=0)
    """How much a teacher's logits are softened."""
    soft_share: float = Field(0.5, ge=0, le=1)
    """The teacher's share of the loss. The labels have the rest."""
    side_tasks: Added[float] = Field(0, ge=0)
    """The weight of also predicting shape, margins and assessment from the image. That output is not exported."""


def cross_entropy(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(targets, logits))


def distillation_loss(
    labels: tf.Tensor, logits: tf.Tensor, teacher_logits: tf.Tensor, temperature: float, soft_share: float
) -> tf.Tensor:
    # T² keeps the soft term's gradients the same size whatever the temperature (Hinton et al. 2015).
    soft = temperature**2 * cross_entropy(tf.sigmoid(teacher_logits / temperature), logits / temperature)
    return soft_share * soft + (1 - soft_share) * cross_entropy(labels, logits)


def fusion_logits(fusion: Fusion, features: tf.Tensor, descriptors: tf.Tensor, training: bool) -> tf.Tensor:
    """Where descriptors are optional, each lesion is judged three ways: by its image, by both, and by them alone.

    The first keeps the image branch from leaning on the descriptors. The other two keep the descriptors in play
    once the backbone knows its training images by heart: for the second, each lesion's features are blended with
    another's, which makes them about as unsure as a new patient's.
    """
    features = tf.cast(features, tf.float32)
    if not fusion.input_settings.descriptors_are_optional:
        return fusion.logits(features, descriptors, training)
    blend = tf.linspace(0.0, _MAX_BLEND, tf.shape(features)[0])[:, None]
    unsure = (1 - blend) * features + blend * tf.roll(features, 1, axis=0)
    return fusion.logits(
        tf.concat([features, tf.stop_gradient(unsure), tf.zeros_like(features)], 0),
        tf.concat([tf.zeros_like(descriptors) + fusion.no_descriptors, descriptors, descriptors], 0),
        training,
    )


def fusion_loss(fusion: Fusion, features: tf.Tensor, classes: tf.Tensor, descriptors: tf.Tensor) -> tf.Tensor:
    logits = fusion_logits(fusion, features, descriptors, training=True)
    return cross_entropy(_malignant(fusion, classes), logits) + _normal_loss(fusion, features, classes)


def _malignant(fusion: Fusion, classes: tf.Tensor) -> tf.Tensor:
    return tf.tile(classes[:, 0], [_ways(fusion)])


def _ways(fusion: Fusion) -> int:
    return 3 if fusion.input_settings.descriptors_are_optional else 1


def _normal_loss(fusion: Fusion, features: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    """The second output tells normal from benign. With the first, that is the cross-entropy of three classes."""
    if not fusion.three_classes:
        return 0.0
    losses = tf.nn.sigmoid_cross_entropy_with_logits(classes[:, 1], fusion.normal(features)[:, 0])
    return tf.reduce_mean((1 - classes[:, 0]) * losses)


@dataclass(frozen=True)
class Objective:
    student: Classifier
    teacher: Classifier | None
    settings: DistillationSettings
    describer: keras.Model | None = None  # from the backbone's features to the side tasks; it is not exported

    def __call__(
        self,
        patches: tf.Tensor,
        places: tf.Tensor,
        classes: tf.Tensor,
        descriptors: tf.Tensor,
        described: tf.Tensor,
        taught: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """`taught` holds the logits of teachers from elsewhere."""
        fusion, features = self.student.fusion, self.student.backbone(patches, training=True)
        aside = _location_loss(self.student.locator(features), places) if self.student.locator else 0.0
        if self.describer:
            aside += self.settings.side_tasks * side_loss(self.describer(features), described)
        if self.teacher is None and taught is None:
            return aside + fusion_loss(fusion, features, classes, descriptors)
        labels, logits = _malignant(fusion, classes), fusion_logits(fusion, features, descriptors, training=True)
        if self.teacher:
            size = self.teacher.patch.size  # a search may have given the student a smaller patch
            seen = self.teacher.backbone(tf.image.resize(patches, (size, size)), training=False)
            taught = tf.stop_gradient(fusion_logits(self.teacher.fusion, seen, descriptors, training=False))
        # Teachers from elsewhere see no descriptors, so they teach only the first way: by the image alone.
        count, ways = tf.shape(taught)[0], 1 if self.teacher else _ways(fusion)
        loss = distillation_loss(
            labels[:count], logits[:count], taught, self.settings.temperature, self.settings.soft_share
        )
        if ways > 1:
            loss = (loss + (ways - 1) * cross_entropy(labels[count:], logits[count:])) / ways
        return aside + _normal_loss(fusion, features, classes) + loss


def side_loss(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    losses = tf.nn.sigmoid_cross_entropy_with_logits(tf.maximum(targets, 0), logits)
    return tf.reduce_mean(tf.where(targets < 0, 0.0, losses))


def _location_loss(guesses: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """The squared error, where there is a mass."""
    return tf.reduce_mean(places[:, 0] * tf.reduce_sum((guesses - places[:, 1:]) ** 2, axis=1))
