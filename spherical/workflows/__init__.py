"""The pipeline: its params, its stamps, the work of its stages, and the commands that drive it."""
