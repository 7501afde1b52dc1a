"""This package trains, loads and runs tokenizers. It knows nothing of any corpus."""
