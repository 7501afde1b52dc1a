"""Joins related documents into families."""
