"""Puts an output's documents in their final order, and writes its files."""
