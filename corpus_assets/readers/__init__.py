"""Input formats: each turns a file into batches of records."""
