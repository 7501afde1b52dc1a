"""Kernels are the array code that touches every byte, token or document. They know nothing of recipes or files."""
