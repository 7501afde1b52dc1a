"""The corpus command."""
