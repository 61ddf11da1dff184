"""Writing bundles and their model cards, and starting from one."""
