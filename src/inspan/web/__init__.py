"""The local page (`server`), and a run as one HTML file (`export`). Needs the extra `web`."""
