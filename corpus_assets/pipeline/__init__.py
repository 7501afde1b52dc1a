"""Runs the stages in order for one recipe, and decides what is current."""
