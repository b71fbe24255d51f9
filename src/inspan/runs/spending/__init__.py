"""The user's record of spending: a row for each launch of every run, which stays when the run is removed.

A run's ledger is the truth, and the record a copy, keyed by the launch's id, so that no launch can be in it twice.

    record        its SQL
    meter         a controller writes each launch as it goes, and asks for room under the daily limit
    copying       what a killed controller or release 0.1.0 did not write is copied from the ledgers
    daily_limit   `max-daily-cost`, and what a day is
    totals        what `inspan cost` says
"""
