"""Where results go: InfluxDB, MQTT, people and relays."""
