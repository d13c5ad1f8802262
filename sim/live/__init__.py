"""Plays recordings or the synthetic farm as live devices."""
