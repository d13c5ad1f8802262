"""Alarms, pages and aerator decisions. No I/O: time comes in as an argument."""
