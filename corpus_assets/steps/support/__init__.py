"""What steps are built from: parsers, patterns, lists and models. No step is defined here."""
