"""A trained model, its predictions and its file. Nothing here imports the training code."""
