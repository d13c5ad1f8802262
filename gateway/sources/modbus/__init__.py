"""Modbus RTU probes and relays, and the links that reach them."""
