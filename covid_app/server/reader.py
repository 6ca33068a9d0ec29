"""Reads a session's films in the background, so that no reading depends on the connection."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial

from covid_app.errors import UnusableRequest, explained
from covid_app.server.archive import MAX_FILES, Archive
from covid_app.server.films import Entry
from covid_app.server.queue import InferenceQueue
from covid_app.server.registry import ModelRegistry
from covid_app.server.sessions import FilmList, OpenZip, Session
from covid_app.studies import keep_one_a_study, reason_to_set_aside
from covid_eval.validation.labels import Sheet
from covid_models import RefusedFilm, UnreadableFilm, UnusableWeights, extent, find_chest, severity
from covid_models.errors import DataError
from covid_models.imaging.chest import Chest
from covid_models.imaging.reader import read_film
from covid_models.model import Model
from covid_models.runtime.lanes import LANES, MANY, among_many

MAX_TIMELINE = 30
TOO_MANY = f"A worklist takes at most {MAX_FILES:,} files."
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")


def is_sheet(name: str) -> bool:
    return name.lower().endswith(SHEET_SUFFIXES)


class Reader:
    def __init__(self, registry: ModelRegistry, queue: InferenceQueue) -> None:
        self._registry, self._queue = registry, queue

    def ready(self, session: Session, names: Iterable[str]) -> list[Model]:
        """Those of the models that are loaded. The others start loading, which takes seconds."""
        found = []
        for name in names:
            if model := session.own_models.get(name) or self._registry.if_loaded(name):
                found.append(model)
            elif name in self._registry.folders and name not in session.unavailable:
                session.unavailable[name] = ""
                threading.Thread(target=self._load, args=(session, name), daemon=True).start()
        return found

    def _load(self, session: Session, name: str) -> None:
        try:
            self._registry[name]
        except UnusableWeights as error:
            session.unavailable[name] = str(error)
        else:
            del session.unavailable[name]
            for films in (session.worklist, session.timeline):
                self._look_again(session, films)
        self.go_on(session)

    def want(self, session: Session, films: FilmList | None, names: list[str]) -> None:
        """Have these models read a list, or with None the open film."""
        if names != (films.models if films else session.current_models):
            for name in names:  # choosing a model that failed tries it again
                if session.unavailable.get(name):
                    del session.unavailable[name]
            if films:
                films.models = names
                self._look_again(session, films)
            else:
                session.current_models = names
        self.ready(session, names)
        self._start_jobs(session)

    def _look_again(self, session: Session, films: FilmList) -> None:
        models = set(self.ready(session, films.models))
        with session.lock:
            films.backlog = deque(e for e in films.films() if models - e.readings.keys())

    def add(
        self, session: Session, to: FilmList, name: str, data: bytes, alone: bool = False
    ) -> Entry:
        """Runs in the queue. A file that is dropped `alone` is opened, and never set aside."""
        entries, entry = to.entries, Entry(name, id=session.id_of(to, name, data))
        if (known := entries.get(entry.id)) and not (alone and known.status == "set aside"):
            return known
        if to is session.timeline and len(to.films()) >= MAX_TIMELINE:
            raise UnusableRequest(f"A timeline takes at most {MAX_TIMELINE} films.", 507)
        if len(entries) >= MAX_FILES:
            raise UnusableRequest(TOO_MANY, 507)
        try:
            film = read_film(data)
            entry.study = film.study
            chest = find_chest(film)
        except (RefusedFilm, UnreadableFilm) as error:
            aside = "" if alone else reason_to_set_aside(name, error)
            entry.status, entry.reason = "set aside" if aside else error.status, aside or str(error)
        else:
            entry.size, entry.corrections = chest.upright.shape[::-1], chest.corrections
            entry.extent, entry.severity = extent(chest), severity(chest)
            self._read(session, entry, session.current_models if alone else to.models, chest)
            session.store.keep(entry.id, chest)
        with session.lock:
            entries[entry.id] = entry
            if entries is not to.entries:  # the list was cleared meanwhile
                session.store.forget(entry.id)
            elif entry.status == "ok":
                if not alone:
                    keep_one_a_study(to.frontals, entry)
                if set(self.ready(session, to.models)) - entry.readings.keys():
                    to.backlog.append(entry)
        return entry

    def add_zip(self, session: Session, to: FilmList, name: str, archive: Archive) -> None:
        known = {entry.name for entry in list(to.entries.values())}
        if len(known | {f"{name}/{member}" for member in archive.names}) > MAX_FILES:
            archive.close()
            raise UnusableRequest(TOO_MANY, 507)
        with session.lock:
            session.zips.append(OpenZip(name, archive, to, deque(range(len(archive.names)))))

    def _read(
        self, session: Session, entry: Entry, names: list[str], chest: Chest | None = None
    ) -> None:
        """A film goes through each network once."""
        for model in self.ready(session, names):
            if model not in entry.readings:
                chest = chest or session.store.chest(entry.id)
                entry.remember(model, model.explain(chest))

    def _add_member(self, session: Session, zipped: OpenZip, number: int) -> None:
        name = f"{zipped.name}/{zipped.archive.names[number]}"
        try:
            data = zipped.archive.take(number)
        except UnreadableFilm as error:
            entry = Entry(name, error.status, str(error), id=session.id_of(zipped.to, name, b""))
            zipped.to.entries[entry.id] = entry
        else:
            self.take(session, zipped.to, name, data)

    def take(self, session: Session, to: FilmList, name: str, data: bytes) -> None:
        """One of many files: a film, or the sheet of their labels."""
        if not is_sheet(name):
            self.add(session, to, name, data)
            return
        try:
            sheet = Sheet.read(data, name)
        except DataError as error:
            session.notice = str(error)
        else:
            # One that is dropped by itself replaces the last. Of a folder's, the longest is taken.
            longer = not session.sheet or len(sheet.lines) >= len(session.sheet.lines)
            session.sheet = sheet if longer or "/" not in name else session.sheet

    def go_on(self, session: Session) -> None:
        self._start_jobs(session)
        session.changed()

    def _start_jobs(self, session: Session) -> None:
        """Only a few of a session's jobs wait at once, so that other visitors get their turn."""
        with session.lock:
            while session.reading < LANES and (job := self._next_job(session)):
                session.reading += 1
                self._queue.workers.submit(self._run, session, job)

    def _next_job(self, session: Session) -> Callable[[], None] | None:
        if (current := session.current) and current.status == "ok":
            wanted = self.ready(session, session.current_models)
            if unread := [model.name for model in wanted if model not in current.readings]:
                # The open film comes first, and gets all the cores for one model after another.
                return (
                    None if session.reading else partial(self._read, session, current, unread[:1])
                )
        if session.paused:
            return None
        for films in (session.timeline, session.worklist):
            while films.backlog:
                if (entry := films.backlog.popleft()).id in films.entries:
                    return partial(self._read, session, entry, films.models)
        for zipped in session.zips:
            if zipped.unread:
                return partial(self._add_member, session, zipped, zipped.unread.popleft())
        if not session.reading:
            session.zips.clear()
        return None

    def _run(self, session: Session, job: Callable[[], None]) -> None:
        try:
            with among_many(session.waiting >= MANY):
                job()
        except Exception as error:
            reason, status = explained(error)
            if status not in (404, 410):  # a film that was removed meanwhile needs no word
                # What is left waits, for the visitor to make room or to try again.
                session.notice, session.paused, session.current_models = reason, True, []
        with session.lock:
            session.reading -= 1
        self.go_on(session)
