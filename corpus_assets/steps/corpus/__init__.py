"""Holds the steps that a recipe can list under `corpus_steps`, one in each file."""
