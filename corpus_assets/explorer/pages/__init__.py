"""A function for each page. It gives the values for the template of its name."""
