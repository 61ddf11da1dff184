"""`mammo-export import`: from a data set as it is distributed to a manifest."""
