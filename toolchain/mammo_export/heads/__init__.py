"""What is fitted on held-out patients, from the outputs of the int8 networks."""
