"""Turns input files into batches of records. Each format is one module in `formats`; see `protocol`."""
