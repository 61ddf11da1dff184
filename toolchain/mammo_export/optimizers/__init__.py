"""Optimizers over bounded whole numbers, behind one interface."""
