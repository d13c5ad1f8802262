"""The farm's page and each station's. Both are whole without JavaScript."""

import logging
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain, islice
from typing import TypeVar
from urllib.parse import quote

import msgspec
from flask import Blueprint, Response, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue

from gateway.alarms.messages import GATEWAY, Command, FarmStatus, StationStatus
from gateway.config import Config
from gateway.errors import InputError
from gateway.ports import Console
from gateway.records import Sample
from gateway.sinks.spreadsheet import csv_lines
from gateway.times import DAY, HOUR, MINUTE
from gateway.web import words
from gateway.web.api import HISTORY_LENGTH, carry_out, station_status, whole_number
from gateway.web.charts import Chart

#: Stations beyond this many, which are those least at risk, get a line instead of a card.
MAX_CARDS = 24
MAX_CHART_DAYS = 31
MAX_DOWNLOAD_DAYS = 366
#: How long the samples behind a card's sketch are kept before they are read again.
_SKETCH_S = 3 * MINUTE

Row = TypeVar("Row")

log = logging.getLogger(__name__)


def blueprint(config: Config, console: Console) -> Blueprint:
    views = _Views(config, console)
    pages = Blueprint("pages", __name__)
    pages.add_url_rule("/", view_func=views.farm)
    pages.add_url_rule("/stations/<name>", view_func=views.station)
    pages.add_url_rule("/stations/<name>/samples.csv", view_func=views.download)
    pages.add_url_rule("/gateway", view_func=views.gateway)
    for rule in ("/", "/stations/<name>", "/gateway"):
        pages.add_url_rule(rule, "press", views.press, methods=["POST"])
    return pages


class _Views:
    def __init__(self, config: Config, console: Console) -> None:
        self._console = console
        self._zone = config.timezone
        self._quantities = config.quantities
        self._recent = lru_cache(2 * MAX_CARDS)(self._read_recent)

    def farm(self) -> str:
        farm = self._console.status()
        sought = request.args.get("find", "").strip()
        found = [each for each in farm.stations if sought.casefold() in each.name.casefold()]
        return self._render(
            "farm.html",
            farm,
            cards=[(each, self._sketch(each, farm.time)) for each in found[:MAX_CARDS]],
            rest=found[MAX_CARDS:],
            sought=sought,
            searchable=len(farm.stations) > MAX_CARDS,
        )

    def station(self, name: str) -> str:
        farm = self._console.status()
        station = station_status(farm, name)
        days = whole_number("days", 1, MAX_CHART_DAYS)
        start = farm.time - days * DAY
        forecast = self._console.forecast(name)
        samples = _stored(lambda: self._console.samples(name, start, farm.time)) or []
        charts = (
            Chart(quantity, samples, forecast, station.limits, start, farm.time)
            for quantity in self._words(farm.time).in_order(s.quantity for s in samples)
        )
        return self._render(
            "station.html",
            farm,
            station=station,
            days=days,
            charts=[chart for chart in charts if not chart.empty],
            history=_stored(lambda: self._console.alarm_history(name, HISTORY_LENGTH)),
            record=self._console.record(name),
        )

    def gateway(self) -> str:
        return self._render(
            "gateway.html",
            self._console.status(),
            counters=self._console.counters(),
            history=_stored(lambda: self._console.alarm_history(GATEWAY, HISTORY_LENGTH)),
        )

    def download(self, name: str) -> Response:
        farm = self._console.status()
        station_status(farm, name)
        after = farm.time - whole_number("days", 31, MAX_DOWNLOAD_DAYS) * DAY
        # Reading twice keeps a year of samples out of memory.
        held = {sample.quantity for sample in self._console.samples(name, after, farm.time)}
        samples = self._console.samples(name, after, farm.time)
        lines = csv_lines(samples, self._words(farm.time).in_order(held), self._zone)
        saved_as = f"attachment; filename*=UTF-8''{quote(name, safe='')}.csv"
        # Without the byte order mark, Excel misreads names that are not ASCII.
        body = chain(["\ufeff"], map("".join, iter(lambda: list(islice(lines, 500)), [])))
        return Response(body, mimetype="text/csv", headers={"Content-Disposition": saved_as})

    def press(self, name: str = "") -> ResponseReturnValue:
        """A button posts to the page that it is on, and comes back to it."""
        try:
            command: Command = msgspec.convert(request.form.to_dict(), Command, strict=False)
            flash(carry_out(self._console, command, "the page")[:300], "done")
        except (InputError, msgspec.ValidationError) as error:
            flash(f"Not done: {error}"[:300], "failed")
        query = request.query_string.decode("latin-1")
        return redirect(quote(request.path) + (f"?{query}" if query else ""), 303)

    def _sketch(self, station: StationStatus, now: float) -> Chart | None:
        """Twelve hours either side of now."""
        if (quantity := self._words(now).main_quantity(station)) is None:
            return None
        samples = self._recent(station.name, quantity, now // _SKETCH_S * _SKETCH_S)
        forecast = self._console.forecast(station.name)
        chart = Chart(quantity, samples, forecast, station.limits, now - 12 * HOUR, now)
        return None if chart.empty else chart

    def _read_recent(self, name: str, quantity: str, now: float) -> list[Sample]:
        samples = _stored(lambda: self._console.samples(name, now - 12 * HOUR, now)) or []
        return [sample for sample in samples if sample.quantity == quantity]

    def _words(self, now: float) -> words.Words:
        return words.Words(now, self._zone, self._quantities)

    def _render(self, template: str, farm: FarmStatus, **context: object) -> str:
        say = self._words(farm.time)
        return render_template(template, farm=farm, say=say, words=words, **context)


def _stored(read: Callable[[], Iterable[Row]]) -> list[Row] | None:
    """A dead disk has its own alarm. It may cost the page its history, but not its buttons."""
    try:
        return list(read())
    except Exception:
        log.debug("the page cannot read the store", exc_info=True)
        return None
