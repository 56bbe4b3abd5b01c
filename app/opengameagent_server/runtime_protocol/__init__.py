"""Runtime Protocol v1: a resumable view of the same runs."""
