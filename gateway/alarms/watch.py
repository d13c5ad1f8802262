"""The farm's watch: readings, forecasts and commands in; alarms, pages and switches out.

Alarms move within the call that brings their cause. Pages leave on `tick`, so that alarms
that come together share one. Not thread-safe.
"""

from collections.abc import Iterable, Mapping

from gateway.alarms.aerators import Motor
from gateway.alarms.board import Bulletin
from gateway.alarms.causes import BROKER, Causes, GatewayRecord
from gateway.alarms.commands import Commands
from gateway.alarms.conditions import LOW_DO, LOW_DO_FORECAST, NO_DATA
from gateway.alarms.contacts import recipients
from gateway.alarms.messages import (
    GATEWAY,
    Alarm,
    Command,
    Event,
    FarmStatus,
    Level,
    ProbeReport,
    State,
)
from gateway.alarms.paging import Pager, PagingRecord
from gateway.alarms.reports import Reports, ReportsRecord, danger
from gateway.alarms.saved import Unpacker, pack
from gateway.alarms.station import StationRecord, StationWatch
from gateway.alarms.timers import NEVER, Step, Timers
from gateway.config import Config
from gateway.errors import InputError, did_you_mean
from gateway.records import Reading, Risk
from gateway.times import MINUTE

#: Readings alone are saved this often, which bounds what a power cut makes the watch forget.
CHECKPOINT_S = 15 * MINUTE

# A station's name holds no slash, so these keys cannot be taken for one.
_PAGING, _REPORTS = "/paging", "/reports"
_DAMAGED = "saved_state"


class Watch:
    def __init__(self, config: Config, now: float, saved: Mapping[str, bytes]) -> None:
        """Raises InputError for limits or contacts that do not fit the rest of the config."""
        self._config = config
        self._now = now
        self._bulletin = bulletin = Bulletin()
        self._timers = Timers()
        unpacker = Unpacker(saved)
        records = {name: unpacker.read(name, StationRecord) for name in config.stations}
        own, paging = unpacker.read(GATEWAY, GatewayRecord), unpacker.read(_PAGING, PagingRecord)
        reports = unpacker.read(_REPORTS, ReportsRecord)
        self._records = {**records, GATEWAY: own, _PAGING: paging, _REPORTS: reports}
        former = {key: unpacker.read(key, StationRecord) for key in saved.keys() - self._records}
        self._records |= {key: each for key, each in former.items() if each.motors or each.retired}
        _fit_motors(config, records | former)
        # A Pi has no clock battery, and may start up earlier than it shut down.
        self._started = now
        #: How far what was saved has been moved back, to keep it in the past.
        self._set_back_s = unpacker.newest - now + 0.001 if unpacker.newest > now else 0.0
        if self._set_back_s:
            for record in (*records.values(), own, paging):
                record.shift(Step(-self._set_back_s))
        self._causes = Causes(own, bulletin, now)
        self._report_damage(unpacker.damaged, records)
        self._stations = dict(self._watch_stations(records, now))
        self._glances = {name: each.routines.glance for name, each in self._stations.items()}
        self._boards = {name: each.board for name, each in self._stations.items()}
        self._boards[GATEWAY] = self._causes.board
        people = recipients(config)
        self._pager = Pager(config, people, paging, bulletin, self._boards)
        self._reports = Reports(config, people, reports, self._stations.values(), now)
        self._commands = Commands(config, self._stations, self._boards)
        self._checkpoint = now
        self._stirred: set[str] = set()
        self._check_page_warnings()
        bulletin.unsaved.update(self._records)
        self._wake(self._stations, now)

    @property
    def events(self) -> list[Event]:
        """What has happened since the caller last emptied this list."""
        return self._bulletin.events

    def see(self, reading: Reading, believed: dict[str, float], now: float) -> None:
        glance = self._glances.get(reading.station)
        if glance is None or glance(reading, believed, now):
            return
        station = self._stations[reading.station]
        self._now = now
        self._stirred.add(station.name)
        self._timers.wake(station.name, station.see(reading, believed, now))

    def expect(self, station: str, risk: Risk, now: float) -> None:
        self._now = now
        self._timers.wake(station, self._stations[station].expect(risk, now))

    def probe_reported(self, report: ProbeReport, now: float) -> None:
        affected = self._causes.bus_reported(report)
        if station := self._stations.get(report.station):
            if report.problem is None:
                station.problems.pop(report.source, None)
            elif not report.whole_bus:
                station.problems[report.source] = report.problem
            affected.add(station.name)
        self._review(sorted(affected & self._stations.keys()), now)
        self._causes.review(now)

    def doubt(self, station: str, doubts: dict[str, str], now: float) -> None:
        if self._stations[station].doubt(doubts):
            self._review([station], now)

    def relay_reported(self, station: str, aerator: str, running: bool | None, now: float) -> None:
        controls = self._stations[station].aerators
        if any(each.reported(running, now) for each in controls if each.name == aerator):
            self._review([station], now)

    def gateway_trouble(
        self, name: str, message: str | None, now: float, level: Level = Level.WARNING
    ) -> None:
        """None clears it."""
        excused = self._causes.excuse("", over_mqtt=True)
        if self._causes.trouble(name, message, level):
            if name == BROKER and excused != self._causes.excuse("", over_mqtt=True):
                self._review(self._stations, now)
            self._causes.review(now)

    def command(self, command: Command, now: float) -> str:
        """Carry it out and say what was done, or raise InputError."""
        self._reword(now)
        answer = self._commands.run(command, now)
        if command.station in self._stations:
            self._bulletin.unsaved.add(command.station)
            self._review([command.station], now)
        damage = self._causes.board.standing(_DAMAGED)
        if damage and damage.state is State.ACKNOWLEDGED:
            self._causes.trouble(_DAMAGED, None, Level.WARNING)
        self._causes.review(now)
        return answer

    def pause(self, station: str, paused: bool, now: float) -> None:
        """Stop watching a station, as outside its recording, or start afresh."""
        if self._stations[station].paused != paused:
            self._stations[station].pause(paused, now)
            self._wake([station], now)

    def tick(self, now: float) -> None:
        self._now = now
        for name in self._timers.pop_due(now):
            self._timers.wake(name, self._stations[name].wake(now))
        if now >= self._causes.due:
            self._causes.review(now)
        if self._pager.is_due(now):
            self._reword(now)
            if notices := self._pager.tick(now):
                self.events.extend(notices)
                self._bulletin.unsaved.add(_PAGING)
        if now >= self._reports.due:
            self._reword(now)
            self.events.extend(self._reports.tick(now))
            self._bulletin.unsaved.update(self._records)
        if now >= self._checkpoint + CHECKPOINT_S:
            self._checkpoint = now
            self._bulletin.unsaved |= self._stirred | self.aerating()
            self._stirred = set()

    def shift(self, seconds: float) -> None:
        """The wall clock stepped by `seconds`."""
        step = Step(seconds, self._started, min(seconds, self._set_back_s))
        self._set_back_s -= step.inherited_s
        self._started += seconds
        self._now += seconds
        self._checkpoint += seconds
        for station in self._stations.values():
            station.shift(step)
        self._causes.shift(step)
        self._pager.shift(step)
        self._reports.due = NEVER
        self._timers = Timers()
        self._wake(self._stations, NEVER)
        self._bulletin.unsaved.update(self._records)

    def in_service(self, station: str) -> bool:
        return self._stations[station].record.service_until is not None

    def aerating(self) -> set[str]:
        stations = self._stations.values()
        return {each.name for each in stations for aerator in each.aerators if aerator.turning}

    def status(self, now: float) -> FarmStatus:
        stations = sorted((each.status(now) for each in self._stations.values()), key=danger)
        return FarmStatus(self._config.site, now, stations, self._causes.board.abnormal())

    def announce(self) -> list[Alarm]:
        """Every alarm there has been, and each station's main three even if they never were."""
        self._reword(self._now)
        alarms = [board.alarm(name) for board in self._boards.values() for name in board.entries]
        for station in self._stations.values():
            since = station.record.memory.watched_since
            alarms += [
                Alarm(station.name, name, False, State.NORMAL, Level.WARNING, since, None, None, "")
                for name in (LOW_DO, LOW_DO_FORECAST, NO_DATA)
                if name not in station.board.entries
            ]
        return alarms

    def changes(self, final: bool = False) -> dict[str, bytes]:
        """The records to save, by key: those changed since last asked, or all if `final`."""
        keys = list(self._records if final else self._bulletin.unsaved)
        self._bulletin.unsaved.clear()
        for key in keys:
            if key in self._stations:
                self._stations[key].reword(self._now)
                self._stations[key].aerated_s(self._now)
        return {key: pack(self._records[key], self._now) for key in keys}

    def _review(self, names: Iterable[str], now: float) -> None:
        self._now = now
        for name in names:
            self._timers.wake(name, self._stations[name].review(now))

    def _reword(self, now: float) -> None:
        for name, _ in self._bulletin.active:
            if name != GATEWAY:
                self._stations[name].reword(now)

    def _wake(self, names: Iterable[str], time: float) -> None:
        for name in names:
            self._timers.wake(name, time)

    def _watch_stations(
        self, records: dict[str, StationRecord], now: float
    ) -> Iterable[tuple[str, StationWatch]]:
        config, quantities = self._config, self._config.quantities
        for name, record in records.items():
            if record.memory.watched_since == NEVER:
                record.memory.watched_since = now
            try:
                watch = StationWatch(
                    name, config, quantities, record, self._bulletin, self._causes, now
                )
            except InputError as error:
                raise InputError(f"stations.{name}: {error}") from None
            yield name, watch

    def _report_damage(self, keys: list[str], records: dict[str, StationRecord]) -> None:
        """A lockout may have been lost with the record, and people come first."""
        locked = [key for key in keys if key in records and self._config.stations[key].aerators]
        for name in locked:
            aerators = self._config.stations[name].aerators
            records[name].motors = {aerator: Motor(locked_out=True) for aerator in aerators}
        if locked:
            message = f"Saved state was damaged; release the aerators of {', '.join(locked)}"
            self._causes.trouble(_DAMAGED, message, Level.CRITICAL)
        elif keys:
            message = "Saved state was damaged; acknowledgements and shelves were lost"
            self._causes.trouble(_DAMAGED, message, Level.WARNING)

    def _check_page_warnings(self) -> None:
        known = {name for station in self._stations.values() for name in station.alarm_names}
        for name in self._config.notify.page_warnings:
            if name not in known:
                advice = did_you_mean(name, known)
                raise InputError(
                    f"notify.page_warnings: no station has an alarm {name!r}; {advice}"
                )


def _fit_motors(config: Config, records: dict[str, StationRecord]) -> None:
    """A new aerator may be a locked one under a new name or station, so it inherits the lock."""
    wanted = {name: station.aerators for name, station in config.stations.items()}
    locked = [
        (record, aerator, motor)
        for name, record in records.items()
        for aerator in record.motors.keys() - wanted.get(name, {})
        if (motor := record.motors.pop(aerator)).locked_out
    ]
    new = [
        (records[name], aerator)
        for name, aerators in wanted.items()
        for aerator in aerators
        if aerator not in records[name].motors
    ]
    for record, aerator in new:
        record.motors[aerator] = record.retired.pop(aerator, Motor(locked_out=bool(locked)))
    if not new:
        for record, aerator, motor in locked:
            record.retired[aerator] = motor
