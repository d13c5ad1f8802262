"""Where readings come from: Modbus buses, MQTT uplinks and recorded files."""
