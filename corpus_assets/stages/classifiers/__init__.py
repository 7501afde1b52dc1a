"""Trains the classifiers that `classify.train` asks for, before the text is cleaned."""
