"""The report of `compare` and `bench`."""
