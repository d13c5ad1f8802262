"""A simulated farm, the real daemon, and one bad night."""
