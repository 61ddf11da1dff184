"""Measure a bundle through the runtime."""
