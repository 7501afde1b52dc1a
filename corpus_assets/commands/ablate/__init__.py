"""`corpus ablate` trains the same small model on several releases, and compares the models in bits per byte."""
