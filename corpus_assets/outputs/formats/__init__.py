"""One module per output format. A module's name is the format's name in recipes."""
