"""What an agent is told before work: a pack for one task, and the index at a session's start."""
