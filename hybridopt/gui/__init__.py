"""The local web page of `hybridopt gui`: forms in, library calls, HTML out."""
