"""Turns web pages and office documents into text. Readers and the step `html` call it."""
