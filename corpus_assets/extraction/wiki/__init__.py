"""Renders the pages of a MediaWiki dump, by way of HTML."""
