"""The merge queue of a branch, which all runs on a clone share.

There is no server and no leader. Each waiting change has a ticket in the repository (`files`), from which everyone
works out the same next duty (`duties`), and does it if it is theirs (`member`). So each command runs in its own run,
and a change whose run has gone is simply not counted.

Two members may act on views that differ. That wastes work and does no harm: a proof names the commit and the terms that
it is for, and the branch moves only from the commit that the batch was built on.
"""
