"""Probes behind modems, read by the real daemon."""

import json
import subprocess

import pytest

from sim.devices import PtyBus, VirtualProbe
from tests.daemons import PONDWATCH, SteerableClock, active_alarms, running, write_config
from tests.gateway.sources.modbus.rig import Modem
from tests.services import eventually, free_port

TUNNEL = """
[modbus.tunnels.north]
requests = "modem/down"
replies = "modem/up"
heartbeat = "alive"

[stations.pond]
probes = [{ profile = "ysi-exo", port = "tunnel:north", poll_seconds = 10 }]
"""


@pytest.fixture
def water():
    return {"do": 6.5, "water_temp": 26.0}


@pytest.fixture
def modem(water):
    return Modem([VirtualProbe("ysi-exo", 1, lambda: water)], piece=40, between=b"alive")


def attach(modem, mosquitto):
    def on_message(client, _data, message):
        for piece in modem.pieces(message.payload):
            client.publish("modem/up", piece)

    client = mosquitto.client("modem/down")
    client.paho.on_message = on_message
    return client


def shows(daemon, do):
    return eventually(lambda: daemon.console.status().stations[0].values.get("do") == do)


def test_a_tunnel_carries_slow_split_frames_and_outlives_a_broker_restart(
    tmp_path, mosquitto, modem, water
):
    attach(modem, mosquitto).publish("modem/up", b"\1\x83\2\xc0\xf1", retain=True)
    modem.faults.next_delays_s.append(2)
    with running(write_config(tmp_path, TUNNEL, mosquitto), SteerableClock()) as daemon:
        shows(daemon, 6.5)
        mosquitto.stop()
        water["do"] = 1.5
        mosquitto.start()
        shows(daemon, 1.5)
        assert "low_do" in active_alarms(daemon, "pond")


def test_read_goes_through_a_tunnel(tmp_path, mosquitto, modem, water):
    attach(modem, mosquitto)
    config = write_config(tmp_path, TUNNEL, mosquitto)
    arguments = ["--profile", "ysi-exo", "--port", "tunnel:north", "--json", "-c", config]
    assert json.loads(subprocess.check_output([PONDWATCH, "read", *arguments])) == water


def test_a_dtu_that_drops_out_is_an_alarm_until_it_dials_again(tmp_path, modem):
    port = free_port()
    text = f"""
        [modbus]
        listen = "127.0.0.1:{port}"
        dtus.east = {{ registration = "862000000000001", heartbeat = "alive" }}
        [stations.pond]
        probes = [{{ profile = "ysi-exo", port = "dtu:east", poll_seconds = 10 }}]
    """

    def complaints():
        alarms = active_alarms(daemon, "pond") | active_alarms(daemon, "gateway")
        return [alarm for alarm in alarms.values() if "dialled in" in alarm.message]

    with running(write_config(tmp_path, text), SteerableClock(speed=100)) as daemon:
        modem.dial(port, b"862000000000001")
        shows(daemon, 6.5)
        modem.hang_up()
        eventually(complaints)
        modem.dial(port, b"862000000000001")
        eventually(lambda: not complaints())


def test_a_sonde_that_loses_its_oxygen_sensor_raises_no_low_oxygen_alarm(tmp_path, modem, water):
    with PtyBus(modem.devices) as bus:
        text = (
            f'[stations.pond]\nprobes = [{{ profile = "ysi-exo", port = "{bus.port}", unit = 1 }}]'
        )
        with running(write_config(tmp_path, text), SteerableClock(speed=600)) as daemon:
            shows(daemon, 6.5)
            del water["do"]
            eventually(lambda: active_alarms(daemon, "pond"))
            assert "low_do" not in active_alarms(daemon, "pond")
