"""`mammo-infer` and `mammo-node`."""
