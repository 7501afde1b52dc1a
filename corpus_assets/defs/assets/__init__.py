"""A file for each asset: the stage that it runs, and what it reports."""
