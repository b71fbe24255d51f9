"""Settings: flags that a project's file and the user's own add to a command line.

Read `keys` (what may be set, and by whom), `files`, `tables`, `choosing` (which value wins), then `applying`.
"""
