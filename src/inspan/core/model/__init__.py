"""The values that a workflow, a worker and the ledger share. Nothing here starts or stores anything."""
