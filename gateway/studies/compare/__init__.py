"""The papers' methods side by side with simple rules and with Pondwatch's own."""
