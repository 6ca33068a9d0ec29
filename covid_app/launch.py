"""Start the server, with none of Gradio's leaks, and clean up after it."""

import asyncio
import errno
import os
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covid_app.errors import UnusableRequest
from covid_app.server.scratch import scratch_folder

if TYPE_CHECKING:
    from covid_app.server.state import AppState

SWEEP_SECONDS = 15


@contextmanager
def running(
    host: str = "127.0.0.1",
    port: int | None = None,
    password: str | None = None,
    own_models: list[str] | None = None,
    examples: Path | None = None,
    cases: Path | None = None,
) -> Iterator[tuple[str, "AppState"]]:
    """Serve in the background, and give the page's address."""
    with scratch_folder() as folder:
        os.environ["GRADIO_TEMP_DIR"] = str(folder / "uploads")
        os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
        # Gradio checks its own port at the start, which a proxy may be unable to reach.
        for name in ("no_proxy", "NO_PROXY"):
            own = os.environ.get(name) or os.environ.get(name.swapcase())
            if own != "*":
                os.environ[name] = ",".join(
                    filter(None, [own, "localhost,127.0.0.1", host.strip("[]")])
                )
        _check_port(host, port)
        from covid_app.examples import Examples
        from covid_app.server.state import AppState
        from covid_app.ui import page

        state = AppState(folder, own_models or [], Examples(examples, cases))
        blocks = page.build(state)
        warm = state.queue.workers.submit(_warm_up, state)
        try:
            _, url, _ = blocks.launch(
                server_name=host,
                server_port=port,
                app_kwargs=_app_settings(state, password),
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
            if cases:
                state.classroom.read_ahead()
            yield url, state
        finally:
            blocks.close(verbose=False)
            state.queue.workers.shutdown(cancel_futures=True)


def _check_port(host: str, port: int | None) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host.strip("[]"), port or 0), family=family).close()
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UnusableRequest(
                f"Port {port} is in use. Choose another --port, or give none."
            ) from None
        raise UnusableRequest(
            f"The page cannot be served at --host {host} --port {port or 7860}: {error}."
        ) from None


def _warm_up(state: "AppState") -> None:
    """The first pass through a network is slow, and should not be a visitor's."""
    state.models[next(iter(state.models.folders))].explain(state.examples.all[0].path)


def _app_settings(state: "AppState", password: str | None) -> dict[str, Any]:
    from starlette.middleware import Middleware

    from covid_app.server import api, routes
    from covid_app.server.guard import Guard

    async def sweep() -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            state.sessions.expire()
            state.uploads.expire()

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        sweeping = asyncio.create_task(sweep())
        yield
        sweeping.cancel()

    return {
        "routes": [*routes.router.routes, *api.router.routes],
        "middleware": [Middleware(Guard, state=state, password=password)],
        "lifespan": lifespan,
    }
