"""A store's Markdown: which files are notes, and what is in one."""
