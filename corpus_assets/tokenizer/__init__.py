"""Tokenizers apart from any corpus: training, loading and fast encoding."""
