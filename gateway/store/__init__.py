"""What is kept on disk: the SQLite store, the outbox and the models."""
