"""Keras definitions of the backbones, the classifier and the finder."""
