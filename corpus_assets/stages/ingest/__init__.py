"""Finds the input files, checksums them, cuts them into pieces and reads those as documents."""
