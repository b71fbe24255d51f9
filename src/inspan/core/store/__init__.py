"""What a run keeps on disk: its ledger, and the files of its launches."""
