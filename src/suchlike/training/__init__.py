"""From data to a model, and how good it is: fit, update, evaluate and compare."""
