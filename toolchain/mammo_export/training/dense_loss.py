"""What a dense finder is trained to lower."""

from dataclasses import dataclass

from mammo_export.networks.dense import DESCRIPTORS
from mammo_export.networks.framework import tf
from mammo_export.training.dense_batches import DenseExample
from mammo_infer.parts.dense_finder import SHARPNESS

Maps = dict[str, tf.Tensor]
_cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits
_MIN_CHANCE = 1e-3
# The pooled score of a canvas at which the image is as likely malignant as not.
_EVEN_SCORE = -0.5


@dataclass(frozen=True)
class DenseLoss:
    """The sum over a batch. `soft_share` of it goes to the teachers' maps, and the rest to the labels."""

    side_tasks: float
    soft_share: float = 0
    image_weight: float = 0

    def __call__(self, maps: Maps, batch: DenseExample, whole: bool) -> tf.Tensor:
        loss = self._of_labels(maps, batch)
        if self.soft_share:
            loss = (1 - self.soft_share) * loss + self.soft_share * self._of_teachers(maps, batch.taught)
        if whole and self.image_weight:
            scores = pooled(maps["cancer"][..., 0], batch.tissue) - _EVEN_SCORE
            loss += self.image_weight * tf.reduce_sum(_cross_entropy(batch.malignant, scores))
        return loss

    def _of_labels(self, maps: Maps, batch: DenseExample) -> tf.Tensor:
        found = _focal(batch.heat, maps["heat"][..., 0]) + _focal(batch.cancer, maps["cancer"][..., 0])
        placed = batch.heat**2 * tf.reduce_mean(tf.abs(maps["boxes"] - batch.geometry), axis=-1)
        judged = batch.share * self._of_traits(maps, batch.traits)
        return tf.reduce_sum(found + 0.5 * placed + 0.5 * judged)

    def _of_teachers(self, maps: Maps, taught: tf.Tensor) -> tf.Tensor:
        """Their chances of a mass's traits are stored times that of a mass, so that they can be interpolated."""
        chances = tf.clip_by_value(taught[..., :2], _MIN_CHANCE, 1 - _MIN_CHANCE)
        logits, heat = tf.concat([maps["heat"], maps["cancer"]], -1), chances[..., :1]
        matters = tf.maximum(chances, tf.stop_gradient(tf.sigmoid(logits))) ** 2
        found = tf.reduce_sum(matters * (logits - tf.math.log(chances / (1 - chances))) ** 2)
        traits = tf.clip_by_value(taught[..., 2:] / heat, 0, 1)
        return found + tf.reduce_sum(heat[..., 0] ** 2 * self._of_traits(maps, traits))

    def _of_traits(self, maps: Maps, traits: tf.Tensor) -> tf.Tensor:
        logits = tf.concat([maps["malignancy"], maps[DESCRIPTORS]], -1)
        each = tf.where(traits >= 0, _cross_entropy(traits, logits), 0.0)
        return each[..., 0] + self.side_tasks * tf.reduce_mean(each[..., 1:], axis=-1)


def inconsistency(first: Maps, second: Maps, tissue: tf.Tensor) -> tf.Tensor:
    """How far the pooled scores of near copies lie apart, summed over the batch."""

    def scores(maps: Maps) -> tf.Tensor:
        heat, cancer, malignancy = (maps[name][..., 0] for name in ("heat", "cancer", "malignancy"))
        both = tf.math.log_sigmoid(heat) + tf.math.log_sigmoid(malignancy)
        return tf.stack([pooled(each, tissue) for each in (heat, cancer, both)])

    return tf.reduce_sum((scores(first) - scores(second)) ** 2)


def pooled(logits: tf.Tensor, tissue: tf.Tensor) -> tf.Tensor:
    return tf.reduce_logsumexp(SHARPNESS * logits + tf.math.log(tissue + 1e-6), axis=(1, 2)) / SHARPNESS


def _focal(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Quality focal loss (Li et al. 2020): cells that are already right count for little."""
    return (targets - tf.sigmoid(logits)) ** 2 * _cross_entropy(targets, logits)
