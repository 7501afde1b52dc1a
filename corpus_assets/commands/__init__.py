"""Implements the commands other than `build`."""
