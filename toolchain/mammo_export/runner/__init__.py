"""Recipes, plans and running them. Nothing here knows a stage by its name."""
