"""Run by `notify`: reads a URL and messages, and prints a line for each, empty if delivered.

Apprise's own log can quote the URL, so only fixed words and a status code are passed on.
"""

import json
import logging
import re
import sys
from contextlib import redirect_stdout
from urllib.parse import parse_qs, urlencode

import apprise

#: What makes a page ring and a report stay quiet, unless the URL says otherwise.
_LOUDNESS = {
    "ntfy": ("priority", "max", "low"),
    "ntfys": ("priority", "max", "low"),
    "gotify": ("priority", "emergency", "low"),
    "gotifys": ("priority", "emergency", "low"),
    "pover": ("priority", "high", "moderate"),
    "tgram": ("silent", "no", "yes"),
}


def with_loudness(url: str, page: bool) -> str:
    scheme = url.partition("://")[0].lower()
    if scheme not in _LOUDNESS:
        return url
    key, loud, quiet = _LOUDNESS[scheme]
    if key in parse_qs(url.partition("?")[2].lower()):
        return url
    return url + ("&" if "?" in url else "?") + urlencode({key: loud if page else quiet})


def send(url: str, title: str, body: str, page: bool) -> str:
    service = apprise.Apprise.instantiate(with_loudness(url, page))
    if service is None:
        return "apprise does not understand the URL; check it against apprise's list of services"
    with apprise.LogCapture(level=logging.INFO) as log:  # type: ignore[no-untyped-call]
        delivered = apprise.Apprise(service).notify(
            body,
            title,
            notify_type=apprise.NotifyType.FAILURE if page else apprise.NotifyType.INFO,
            body_format=apprise.NotifyFormat.TEXT,
        )
        status = re.search(r"error=([1-5][0-9][0-9])\b", log.getvalue())
        reached_someone = " INFO - Sent " in log.getvalue()
    if delivered:
        return ""
    if reached_someone:
        return "only some of its recipients got it; give each a contact of their own"
    if status:
        return f"{service.service_name} refused it with status {status[1]}; check the URL"
    return f"{service.service_name} did not take it; check the network and the URL"


def main() -> None:
    # On a slow link, apprise's own 4 s would send a message that had arrived again and again.
    apprise.URLBase.socket_connect_timeout, apprise.URLBase.socket_read_timeout = 10.0, 15.0
    job = json.load(sys.stdin)
    for message in job["messages"]:
        with redirect_stdout(sys.stderr):
            problem = send(job["url"], **message)
        print(problem, flush=True)


if __name__ == "__main__":
    main()
