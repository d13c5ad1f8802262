"""The daemon: from probes to samples, forecasts and alarms."""
