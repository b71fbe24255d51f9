"""All that comes before the first launch.

`plan` finds what the lane is about, `stack` what it stands on, and `claims` that no other lane has it. `trial` tries
the user's commands, with `guards` before and `diagnosis` after. `recipes` proposes such commands, for `inspan init`.
"""
