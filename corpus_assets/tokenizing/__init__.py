"""Tokenizers: training, loading and fast encoding."""
