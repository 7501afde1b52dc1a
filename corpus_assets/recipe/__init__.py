"""Loads the YAML recipe, and validates it into frozen settings models."""
