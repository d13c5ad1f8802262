"""`pondwatch demo`."""

import logging

import click


@click.command(context_settings={"show_default": True})
@click.option("--port", type=click.IntRange(0, 65535), default=8080, help="Of the page, if free.")
@click.option("--browser/--no-browser", default=True, help="Open the page, on a desktop.")
@click.option("--speed", type=click.IntRange(1, 7200), default=1440, help="Times real time.")
@click.option("--exit-after-alarm", is_flag=True, help="End once oxygen is critical.")
def demo(port: int, browser: bool, speed: int, exit_after_alarm: bool) -> None:
    """Watch a simulated farm through an oxygen crash. Needs no hardware, broker or database."""
    from sim.interrupt import until_interrupted

    # The demo tells of alarms in its own way, so the daemon's log keeps only errors.
    logging.basicConfig(level=logging.ERROR, format="%(levelname)s %(message)s")
    with until_interrupted():
        from sim.demo.run import Demo

        Demo(speed).run(port, browser=browser and not exit_after_alarm, stay=not exit_after_alarm)
