"""`combine`: searching, training, ensembles, intervals and the model file."""
