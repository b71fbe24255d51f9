"""Launchers: they start, watch, adopt and stop the processes of a launch."""
