"""Estimates what a build would give, for `corpus plan` and after a pilot."""
