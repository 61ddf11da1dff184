"""A float Keras network behind the runtime's own interface."""

import numpy as np

from mammo_export.networks.framework import keras, tf
from mammo_infer.engines import Network


def as_network(model: keras.Model, compiled: bool = True) -> Network:
    """A finder is better not `compiled`: oneDNN's fused graph takes seconds for each of its images."""

    def eagerly(inputs: list[np.ndarray]) -> dict[str, tf.Tensor]:
        return dict(model(inputs, training=False))

    forward = tf.function(eagerly) if compiled else eagerly

    def network(**inputs: np.ndarray) -> dict[str, np.ndarray]:
        return {name: values.numpy() for name, values in forward([inputs[name] for name in model.input_names]).items()}

    return network
