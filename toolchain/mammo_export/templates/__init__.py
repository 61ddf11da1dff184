"""The Jinja templates of model cards, evaluations and comparisons, and what renders them."""
