"""One module for each input format. Its name is the format's name in recipes."""
