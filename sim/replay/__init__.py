"""Runs recordings through the daemon's pipeline on a virtual clock."""
