"""The gateway that one would write in an afternoon, with paho and influxdb-client."""

import json
import sys
import threading
import time

import paho.mqtt.client as paho
from influxdb_client import InfluxDBClient, Point

broker_port, influx_url = int(sys.argv[1]), sys.argv[2]
api = InfluxDBClient(influx_url).api_client
lines = []


def on_message(_client, _data, message):
    fields = json.loads(message.payload)
    point = Point("water").tag("station", message.topic.split("/")[1]).time(fields.pop("ts"), "ms")
    for name, value in fields.items():
        point.field(name, float(value))
    lines.append(point.to_line_protocol())


def write_each_second():
    while True:
        if batch := lines[:5000]:
            try:
                api.call_api(
                    "/write",
                    "POST",
                    query_params=[("db", "bench"), ("precision", "ms")],
                    header_params={"Content-Type": "text/plain"},
                    body="\n".join(batch),
                )
                del lines[: len(batch)]
            except Exception as error:
                print(error, file=sys.stderr)
                time.sleep(1)
        if len(lines) < 5000:
            time.sleep(1)


client = paho.Client(paho.CallbackAPIVersion.VERSION2, "script", clean_session=False)
client.on_connect = lambda *_: client.subscribe("farm/+/data", 1)
client.on_message = on_message
client.connect("127.0.0.1", broker_port)
threading.Thread(target=write_each_second, daemon=True).start()
client.loop_forever()
