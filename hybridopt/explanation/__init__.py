"""`explain`: what drives a model's output."""
