"""Calibration on pooled out-of-fold scores, which lets the exported networks train on every patient."""
