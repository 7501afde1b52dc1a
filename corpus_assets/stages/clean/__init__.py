"""Runs a recipe's steps over each piece, and computes what dedup compares."""
