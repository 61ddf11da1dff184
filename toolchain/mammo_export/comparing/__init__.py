"""Recipes or their variants over folds and seeds, or finished bundles, side by side."""
