"""The token files of a release."""
