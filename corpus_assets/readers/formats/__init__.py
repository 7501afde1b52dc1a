"""Each module here reads one input format, and its name is the format's name in recipes."""
