"""Commands that drive the pipeline through git and DVC."""
