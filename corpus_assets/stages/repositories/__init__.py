"""Joins the surviving files of each repository into documents."""
