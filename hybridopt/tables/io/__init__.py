"""Reading files, DataFrames and arrays as tables, and writing tables."""
