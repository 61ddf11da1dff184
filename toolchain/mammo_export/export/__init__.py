"""From Keras networks to a verified bundle."""
