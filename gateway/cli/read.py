"""`pondwatch read`."""

import click

from gateway.cli.options import json_option


@click.command()
@click.option("--profile", required=True)
@click.option("--port", required=True)
@click.option("--unit", type=click.IntRange(1, 255), default=1)
@json_option
def read(profile: str, port: str, unit: int, as_json: bool) -> None:
    """Read one Modbus probe and print its values."""
    import msgspec

    from gateway.config.probes import Probe
    from gateway.sources.modbus.bench import borrowed_link
    from gateway.sources.modbus.catalog import Catalog
    from gateway.sources.modbus.driver import Driver
    from gateway.sources.modbus.master import Master

    with borrowed_link(port, None) as link:
        probe = Probe(profile=profile, port=port, unit=unit)
        values = Driver(probe, Catalog(), Master(link)).poll(0.0)
    numbers = {name: value.number for name, value in values.items()}
    click.echo(
        msgspec.json.encode(numbers)
        if as_json
        else "\n".join(f"{n} {v}" for n, v in numbers.items())
    )
