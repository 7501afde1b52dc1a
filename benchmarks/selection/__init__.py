"""Benchmarks of choosing what to train on."""
