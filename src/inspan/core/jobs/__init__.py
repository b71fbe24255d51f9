"""From a job to its accepted result. Start at `loop`."""
