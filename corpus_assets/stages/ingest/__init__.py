"""Step 1: find the input files, checksum them and cut them into pieces."""
