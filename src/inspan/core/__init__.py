"""Jobs, outcomes, budgets and the ledger. It knows no git, no agent CLI, and not how a process starts.

A *pass* is one execution of a workflow, from the top, by one controller. To read this package:

    run          what a workflow calls
    controller   puts the parts of a pass together, watches it, and ends it
    activity     what is active and what is blocked, and so when to pause
    jobs/        one job: `loop` tells the story, `supervisor` owns live launches, `ending` and `verdict` decide
    calls/       groups, steps, decisions, locks and commands

Those stand on `callbacks`, `mailbox` and `reporter`, and on `store/`, `seams/` and `model/`.
"""
