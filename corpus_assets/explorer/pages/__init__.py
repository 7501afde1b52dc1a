"""Each page is a function that returns the values for the template of the same name."""
