"""Continues a build from a release: keeps its heldouts as they are, and keeps them and takedowns out of train."""
