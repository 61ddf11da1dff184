"""Stages that train networks, and the batches and loop that they share."""
