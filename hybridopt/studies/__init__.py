"""Comparisons on Optuna: `compare`, `bench`, their statistics, and the sampler."""
