"""Runs, jobs, outcomes, budgets and the ledger. Knows no agent CLI and starts no process."""
