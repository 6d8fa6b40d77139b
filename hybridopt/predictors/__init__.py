"""Stored predictors that any model plugin may use."""
