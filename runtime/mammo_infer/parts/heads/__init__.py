"""Heads, which correct the network's logit."""
