"""Recipes or their variants, run side by side over folds and seeds."""
