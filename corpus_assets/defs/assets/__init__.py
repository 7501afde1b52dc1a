"""A file for each asset: what it reads, the stage that it calls, and what it reports."""
