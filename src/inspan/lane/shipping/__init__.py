"""Taking a reviewed head as far as the lane may go. Begin with `ship`.

`approval` and `precedence` may hold it up. `pulls` opens a pull request, `pull_merge` and `pull_queue` see it merged as
`pull_watch` looks on, and `pull_feedback` sends it back.
"""
