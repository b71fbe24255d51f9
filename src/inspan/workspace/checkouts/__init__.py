"""Checkouts apart from the user's. Nothing that is done in one changes the user's repository: only files come back.

Read `files` first, then `own_git`, `preparation` and `site`.
"""
