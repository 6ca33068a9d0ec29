"""A visitor's zip of films. Members are read into memory one at a time, never unpacked to disk."""

import re
import struct
import threading
import zipfile
from typing import IO

from covid_app.errors import UnusableRequest
from covid_models import UnreadableFilm
from covid_models.imaging.film import check_length
from covid_models.storage.folders import is_junk

MAX_FILES = 10_000
MAX_ZIP_BYTES = 2 * 10**9
MAX_UNPACKED_BYTES = 10 * 10**9
MAX_INDEX_BYTES = 4 * 10**6
UTF_8_FLAG = 1 << 11
OFFICE_FILES = {"[Content_Types].xml", "META-INF/manifest.xml"}  # Microsoft's and OpenDocument's
TOO_MANY = f"The zip holds too many files: the limit is {MAX_FILES:,}."


def is_zip(file: IO[bytes]) -> bool:
    start = file.read(4)
    file.seek(0)
    return start in (b"PK\x03\x04", b"PK\x05\x06")


class Archive:
    """Owns `file`, and closes it once every member has been read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._reading = file, threading.Lock()
        try:
            self._zip = _open(file)
            self._members = _members(self._zip)
        except UnusableRequest:
            file.close()
            raise
        self.size = file.seek(0, 2)
        self.names = [_name(member) for member in self._members]
        self._unread = set(range(len(self._members)))

    def take(self, number: int) -> bytes:
        with self._reading:
            if number not in self._unread:
                raise UnusableRequest("That file of the zip is gone. Drop the zip again.", 404)
            self._unread.remove(number)
            try:
                return self._read(self._members[number])
            finally:
                if not self._unread:
                    self.close()

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        check_length(member.file_size)
        if member.flag_bits & 1:
            raise UnreadableFilm("The file is locked with a password. Unpack the zip first.")
        # Only these two stop at a given length, so only they are safe from a lying header.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableFilm("The file has an unusual compression. Unpack the zip first.")
        try:
            with self._zip.open(member) as file:
                return file.read(member.file_size + 1)
        except Exception:  # zipfile and zlib raise many types, and quote the file's name
            raise UnreadableFilm("This part of the zip is damaged.") from None

    def close(self) -> None:
        self._unread, self.size = set(), 0
        self._file.close()


def _open(file: IO[bytes]) -> zipfile.ZipFile:
    # zipfile builds the whole index at once, so its size is checked first, in the closing record.
    file.seek(max(0, file.seek(0, 2) - 2**16 - 22))
    tail = file.read()
    for mark, offset, layout in ((b"PK\x06\x06", 40, "<Q"), (b"PK\x05\x06", 12, "<I")):
        if 0 <= (at := tail.rfind(mark)) <= len(tail) - offset - 8:
            if struct.unpack_from(layout, tail, at + offset)[0] > MAX_INDEX_BYTES:
                raise UnusableRequest(TOO_MANY, 413)
            break
    try:
        return zipfile.ZipFile(file)
    except Exception:
        raise UnusableRequest("The zip is cut off or damaged.") from None


def _name(member: zipfile.ZipInfo) -> str:
    """Most programs write UTF-8 without saying so. Other encodings cannot be told apart."""
    if member.flag_bits & UTF_8_FLAG:
        return member.filename
    try:
        return member.orig_filename.encode("cp437").decode()
    except UnicodeError:
        # A byte of such a name may look like a backslash, and must not pass for a folder's end.
        return re.sub(r"(?<=[^\x00-\x7f])\\", "_", member.orig_filename)


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = [
        member
        for member in archive.infolist()
        if not (_name(member).endswith(("/", "\\")) and not member.file_size)
        and not is_junk(_name(member))
    ]
    if OFFICE_FILES & set(archive.namelist()):
        raise UnusableRequest("This is a spreadsheet or a document, not a zip of films.")
    if not members:
        raise UnusableRequest("The zip holds no files.")
    if len(members) > MAX_FILES:
        raise UnusableRequest(TOO_MANY, 413)
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES // 10**9
        raise UnusableRequest(f"The zip unpacks to too much: the limit is {limit} GB.", 413)
    return members
