"""Synthetic farms, virtual devices and replays."""
