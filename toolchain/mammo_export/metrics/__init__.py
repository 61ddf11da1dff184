"""Figures, their intervals, and tests between them."""
