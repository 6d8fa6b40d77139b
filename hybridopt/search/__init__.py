"""The one driver of optimizers, and what stands directly on it."""
