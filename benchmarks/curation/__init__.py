"""Benchmarks of the steps. Each module is a command of its own."""
