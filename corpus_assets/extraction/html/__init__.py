"""HTML to light Markdown. `page.py` shows the way: parse, cut into blocks, choose the main content, render."""
