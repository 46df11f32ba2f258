"""The `e2e-track` commands. Each imports the library only when it runs, so `--help` is quick."""
