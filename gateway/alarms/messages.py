"""What goes into the watch and what comes out. Times are Unix seconds."""

from enum import StrEnum

from msgspec import Struct

from gateway.records import Risk

#: The station that the gateway's own alarms belong to. No real station may take this name.
GATEWAY = "gateway"
#: Starts the message of an alarm that has ended, where the rest says what it was.
OVER = "Over: "


class Level(StrEnum):
    WARNING = "warning"
    CRITICAL = "critical"


class State(StrEnum):
    """The alarm states of ISA-18.2."""

    NORMAL = "normal"
    UNACKNOWLEDGED = "unacknowledged"
    ACKNOWLEDGED = "acknowledged"
    CLEARED_UNACKNOWLEDGED = "cleared_unacknowledged"
    SHELVED = "shelved"
    SUPPRESSED = "suppressed"
    OUT_OF_SERVICE = "out_of_service"


class Alarm(Struct, frozen=True):
    station: str
    name: str
    #: Whether the condition holds, whatever people have done about it.
    active: bool
    state: State
    level: Level
    since: float
    value: float | None
    limit: float | None
    message: str
    shelved_until: float | None = None


class AlarmEvent(Struct, frozen=True):
    time: float
    #: `raised` and `cleared` follow `Alarm.active`; other changes have other words.
    event: str
    alarm: Alarm
    by: str = ""


class Notice(Struct, frozen=True):
    """A message for one contact. It replaces an unsent one with the same `subject`."""

    time: float
    contact: str
    subject: str
    title: str
    body: str
    #: Meant to wake someone.
    page: bool
    #: A page that says nothing new: nobody has acknowledged, or DO is still critical.
    repeat: bool = False


class Switch(Struct, frozen=True):
    """A decision to run or stop an aerator."""

    time: float
    station: str
    aerator: str
    on: bool
    reason: str
    #: In service mode: it must stay as it is, even if that is not `on`.
    hold: bool = False
    locked_out: bool = False


Event = AlarmEvent | Notice | Switch


class ProbeReport(Struct, frozen=True):
    """A probe stopped answering (`problem` says what to check), or answers again."""

    bus: str
    station: str
    source: str
    problem: str | None
    #: The port or link itself is down, or none of its several units answers.
    whole_bus: bool = False


class Acknowledge(Struct, frozen=True, tag="acknowledge", forbid_unknown_fields=True):
    """Without `alarm`, all of the station's alarms; without `station`, the whole farm's."""

    station: str | None = None
    alarm: str | None = None
    by: str = ""


class Shelve(Struct, frozen=True, tag="shelve", forbid_unknown_fields=True):
    """Zero minutes takes the alarm off the shelf."""

    station: str
    alarm: str
    minutes: float
    by: str = ""
    reason: str = ""


class Service(Struct, frozen=True, tag="service", forbid_unknown_fields=True):
    """Zero minutes ends service mode."""

    station: str
    minutes: float
    by: str = ""


class Lockout(Struct, frozen=True, tag="lockout", forbid_unknown_fields=True):
    """Without `aerator`, all of the station's."""

    station: str
    locked: bool
    aerator: str | None = None
    by: str = ""


Command = Acknowledge | Shelve | Service | Lockout


class Limit(Struct, frozen=True):
    quantity: str
    level: Level
    value: float
    #: True if the alarm is for going below the value, false if above.
    below: bool


class AeratorStatus(Struct, frozen=True):
    name: str
    on: bool
    #: What the relay last said it is doing, if known.
    running: bool | None
    locked_out: bool
    reason: str
    hours_today: float
    hours_total: float


class StationStatus(Struct, frozen=True):
    name: str
    #: The newest believable live value of each quantity.
    values: dict[str, float]
    #: When the station's main quantity (DO, if it has one) was last believable.
    heard: float | None
    #: In mg/L an hour.
    do_trend: float | None
    #: None once the forecast has expired, or DO has fallen out of its reach.
    risk: Risk | None
    #: Those that are not normal, worst first.
    alarms: list[Alarm]
    limits: list[Limit]
    aerators: list[AeratorStatus]
    service_until: float | None


class FarmStatus(Struct, frozen=True):
    site: str
    time: float
    #: Most at risk first.
    stations: list[StationStatus]
    #: The gateway's own.
    alarms: list[Alarm]
