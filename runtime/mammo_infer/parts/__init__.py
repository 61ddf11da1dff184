"""A bundle's index, and each kind of part."""
