"""Jobs, outcomes, budgets and the ledger. It knows no git, no agent CLI, and not how a process starts.

To read it, follow one job:

    what a workflow sees     job, result, run, errors, budget
    the main loop            attempts, and beside it assignment and outcomes
    is it the same job?      identity
    starting a launch        dispatch, with holds, gate and briefing
    its end                  flights, landing, outputs
    its verdict              verdicts, checks
    the pass around it       engine, control, motion
    the other calls          groups, steps, decisions, shell
    the seams                worker, launcher, folder
    what is stored           schema.sql, records, ledger

The rest are small tools, to open when they are called.
"""
