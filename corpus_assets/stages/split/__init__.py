"""Meets the token budget, and assigns whole families to validation and test."""
