"""Measures the features that choose what to train on."""
