"""Implements `corpus init`, which drafts a recipe from the user's files."""
