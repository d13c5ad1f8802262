"""Commands that the simulator adds to `pondwatch`."""
