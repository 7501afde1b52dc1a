"""Defines the `corpus` command line, with one module for each subcommand."""
