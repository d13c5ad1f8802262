"""The connection to the broker, which readings come in by and results go out by."""
