"""Each module here is one output format. The module's name is the format's name in recipes."""
