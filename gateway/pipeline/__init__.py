"""From readings to samples and forecasts. No I/O: time comes in as an argument."""
