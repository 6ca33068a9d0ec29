"""`covid-cxr serve`: open the page, say where it is, and wait for Ctrl-C."""

import signal
import sys
import threading
import webbrowser
from argparse import Namespace
from contextlib import suppress

from covid_app import sharing
from covid_app.launch import running


def run(options: Namespace) -> int:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    for name in ("SIGTERM", "SIGHUP"):  # leave as on Ctrl-C, so that the visits are removed
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    local = sharing.is_loopback(options.host)
    password = sharing.password_for(options.host, options.share, options.public)
    with (
        suppress(KeyboardInterrupt),
        running(
            options.host, options.port, password, options.model, options.examples, options.cases
        ) as (url, state),
    ):
        print(f"The page is at {url}")
        port = int(url.rstrip("/").rpartition(":")[2])
        link = sharing.open_tunnel(options.host, port) if options.share else None
        link = link or (None if local else sharing.network_link(options.host, port))
        sharing.announce(link, password)
        state.classroom.link = sharing.signing_in(link or url, password, {"class": "1"})
        own = sharing.signing_in(
            url if local else link or url, password, {"presenter": state.classroom.presenter_key}
        )
        print(f"To lead a class, open this link, and keep it to yourself: {own}")
        if local and not options.no_browser and sys.stdout.isatty():
            webbrowser.open(sharing.signing_in(url, password))
        while not threading.Event().wait(1):  # Windows cannot interrupt an endless wait
            pass
    return 0
