"""Taking bytes from a visitor, up to a limit, and never under the name that they came with."""

import asyncio
import secrets
import shutil
import tempfile
import time
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import IO

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from covid_app.errors import UnusableRequest
from covid_app.server.queue import BUSY, MAX_WAITING
from covid_models.imaging.film import MAX_BYTES

IN_MEMORY = 16 * 10**6
STALL_SECONDS = 30
UNCLAIMED_SECONDS = 120


async def limited(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    too_large = UnusableRequest(f"The file is too large: the limit is {limit // 10**6} MB.", 413)
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    chunks = request.stream()
    try:
        while chunk := await asyncio.wait_for(anext(chunks, b""), STALL_SECONDS):
            if (limit := limit - len(chunk)) < 0:
                raise too_large
            yield chunk
    except TimeoutError:
        raise UnusableRequest("The upload stalled.", 408) from None


async def receive(request: Request, limit: int, folder: Path) -> IO[bytes]:
    """The body as a nameless file, which is gone when it is closed or the process dies."""
    file = tempfile.SpooledTemporaryFile(IN_MEMORY, dir=str(folder))  # noqa: SIM115 - the caller's
    try:
        async for chunk in limited(request, limit):
            file.write(chunk)
    except BaseException:
        file.close()
        raise
    file.seek(0)
    return file


class ApiUploads:
    """gradio_client uploads first and calls second. In between, a file waits here."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._arrived: dict[str, float] = {}

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and path in self._arrived

    async def accept(self, request: Request) -> str:
        if len(self._arrived) >= 2 * MAX_WAITING:
            raise UnusableRequest(BUSY, 503)
        body = limited(request, MAX_BYTES + 10**4)
        try:
            form = await MultiPartParser(request.headers, body, max_files=1, max_fields=0).parse()
        except (MultiPartException, KeyError, ValueError):
            form = None
        if form is None or not isinstance(upload := form.get("files"), UploadFile):
            raise UnusableRequest("Send one file as multipart form data, in the field `files`.")
        path = self._folder / secrets.token_hex(16)
        with upload.file, path.open("wb") as file:
            await asyncio.to_thread(shutil.copyfileobj, upload.file, file)
        self._arrived[str(path)] = time.monotonic()
        return str(path)

    def take(self, path: str) -> bytes:
        """An upload is read once, and is then gone."""
        if self._arrived.pop(path, None) is None:
            raise UnusableRequest("The upload is gone. Upload the file again.", 404)
        try:
            return Path(path).read_bytes()
        finally:
            Path(path).unlink()

    def discard(self, path: str) -> None:
        if self._arrived.pop(path, None) is not None:
            Path(path).unlink()

    def expire(self) -> None:
        for path, arrived in list(self._arrived.items()):
            if time.monotonic() - arrived > UNCLAIMED_SECONDS:
                self.discard(path)
