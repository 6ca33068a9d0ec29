"""Start the server, with none of Gradio's leaks, and clean up after it."""

import argparse
import asyncio
import os
import signal
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covid_app import sharing
from covid_app.server.scratch import scratch_folder

if TYPE_CHECKING:
    from covid_app.server.room import Room

SWEEP_SECONDS = 15


def serve(options: argparse.Namespace) -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    for name in ("SIGTERM", "SIGHUP"):  # leave as on Ctrl-C, so that the visits are removed
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    local = sharing.is_loopback(options.host)
    password = sharing.password_for(options.host, options.share, options.public)
    with (
        suppress(KeyboardInterrupt),
        running(options.host, options.port, password, options.model, options.examples) as (url, _),
    ):
        print(f"The page is at {url}")
        port = int(url.rstrip("/").rpartition(":")[2])
        link = sharing.open_tunnel(options.host, port) if options.share else None
        sharing.announce(
            link or (None if local else sharing.network_link(options.host, port)), password
        )
        if local and not options.no_browser and sys.stdout.isatty():
            webbrowser.open(url)
        while not threading.Event().wait(1):  # Windows cannot interrupt an endless wait
            pass


@contextmanager
def running(
    host: str = "127.0.0.1",
    port: int | None = None,
    password: str | None = None,
    own_models: list[str] | None = None,
    examples: Path | None = None,
) -> Iterator[tuple[str, "Room"]]:
    """Serve in the background, and give the page's address."""
    with scratch_folder() as folder:
        os.environ["GRADIO_TEMP_DIR"] = str(folder / "uploads")
        os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
        from covid_app import page
        from covid_app.server.room import Room

        room = Room(folder, own_models or [], examples)
        blocks = page.build(room)
        warm = room.desk.workers.submit(_warm_up, room)
        try:
            _, url, _ = blocks.launch(
                server_name=host,
                server_port=port,
                auth=(sharing.USER, password) if password else None,
                auth_message=f"The user name is {sharing.USER}. The presenter has the password.",
                app_kwargs=_app_settings(room),
                # Each is given, since an environment variable could otherwise turn it on.
                share=False,
                ssr_mode=False,
                mcp_server=False,
                pwa=False,
                run_history=False,
                enable_monitoring=False,
                num_workers=0,
                prevent_thread_lock=True,
                quiet=True,
                inline=False,
                **page.appearance(),
            )
            warm.result()
            yield url, room
        finally:
            blocks.close(verbose=False)
            room.desk.workers.shutdown(cancel_futures=True)


def _warm_up(room: "Room") -> None:
    """The first pass through a network is slow, and should not be a visitor's."""
    room.shelf[next(iter(room.shelf.folders))].explain(room.examples[0][1])


def _app_settings(room: "Room") -> dict[str, Any]:
    from starlette.middleware import Middleware
    from starlette.routing import Mount
    from starlette.staticfiles import StaticFiles

    from covid_app.page import STATIC
    from covid_app.server import api, routes
    from covid_app.server.guard import Guard

    async def sweep() -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            room.visits.expire()
            room.uploads.expire()

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        sweeping = asyncio.create_task(sweep())
        yield
        sweeping.cancel()

    static = Mount("/cxr/static", StaticFiles(directory=STATIC))
    return {
        "routes": [static, *routes.router.routes, *api.router.routes],
        "middleware": [Middleware(Guard, room=room)],
        "lifespan": lifespan,
    }
