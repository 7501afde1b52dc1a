"""Divides the documents into strata, and plans how often each phase draws each document."""
