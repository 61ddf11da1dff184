"""Optimizers, and the stages that choose settings."""
