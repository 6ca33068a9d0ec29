"""Many films, the most urgent first."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import gradio as gr

from covid_app import phrases
from covid_app.server.archive import MAX_FILES, MAX_UNPACKED_BYTES, MAX_ZIP_BYTES
from covid_app.server.films import Entry
from covid_app.server.sessions import Session
from covid_app.ui import parts
from covid_app.ui.components.viewer import Viewer
from covid_app.ui.parts import text, words
from covid_app.ui.tab import Tab, Updates, Values
from covid_eval.csv_io import table_bytes
from covid_models import MODELS, ensemble
from covid_models.model import Model
from covid_models.prediction import Prediction

LIMITS = (
    f"Up to {MAX_FILES:,} files. A zip may be {MAX_ZIP_BYTES // 10**9} GB, "
    f"and {MAX_UNPACKED_BYTES // 10**9} GB unpacked."
)
ORDER = (
    "A pneumonia pattern comes first, then uncertain films, then the rest, each by the chance that "
    "the lungs are abnormal. Files that were not read come last, and still need a reader. "
    "A click on a row opens its film."
)


@dataclass
class Row:
    number: int  # the entry's place in the list as it was dropped; it survives any sorting
    entry: Entry
    readings: dict[Model, Prediction]
    overall: Prediction | None  # the consensus, or the one model's reading

    @property
    def disagree(self) -> bool:
        return phrases.disagree([reading.label for reading in self.readings.values()])

    @property
    def urgency(self) -> float:
        if not (seen := self.overall):
            return -1
        pattern = seen.label in ("covid", "pneumonia")
        return (4 if pattern else 2 if seen.uncertain else 0) + (seen.abnormal or 0)


FILTERS: dict[str, Callable[[Row], bool]] = {
    "All": lambda row: row.entry.status != "set aside",
    "Pneumonia pattern": lambda row: row.urgency >= 4,
    "Uncertain": lambda row: bool(row.overall and row.overall.uncertain),
    "Models disagree": lambda row: row.disagree,
    "Not read": lambda row: row.entry.status in ("refused", "error"),
    "Set aside": lambda row: row.entry.status == "set aside",
}


@dataclass
class Listed:
    """The films that Previous and Next go through, as a table last listed them."""

    follows_the_worklist = True  # so it is forgotten when that is cleared

    order: list[Entry] = field(default_factory=list)
    known: int = 0  # how many entries there were then
    consensus: dict[tuple[str, tuple[Model, ...]], Prediction | None] = field(default_factory=dict)


def listed(session: Session) -> Listed:
    return session.tab_states.setdefault(Listed, Listed())


def order(session: Session) -> list[Entry]:
    own, entries = listed(session), session.worklist.entries
    since = [e for e in list(entries.values())[own.known :] if e.status != "set aside"]
    return [entry for entry in own.order if entry.id in entries] + since


def rows_of(session: Session, models: Sequence[Model]) -> list[Row]:
    rows, known = [], listed(session).consensus
    for number, entry in enumerate(list(session.worklist.entries.values()), 1):
        readings = {
            m: entry.readings[m] for m in models if m in entry.readings and entry.status == "ok"
        }
        if (key := (entry.id, tuple(readings))) not in known:
            known[key] = ensemble.consensus(readings) or next(iter(readings.values()), None)
        rows.append(Row(number, entry, readings, known[key]))
    return rows


def open_row(session: Session, event: dict[str, Any], tab: str) -> None:
    session.current = list(session.worklist.entries.values())[int(event["row_value"][0]) - 1]
    session.tab = tab


def progress(session: Session) -> str:
    counts = Counter(entry.status for entry in list(session.worklist.entries.values()))
    said = f"{counts['ok']:,} read, {counts['refused'] + counts['error']:,} not read"
    said += f", {counts['set aside']:,} set aside" * bool(counts["set aside"])
    if not (waiting := session.waiting):
        return text(said) * bool(counts)
    done = max(0, counts.total() - len(session.worklist.backlog))
    bar = f'<progress aria-label="Films read" value="{done}" max="{done + waiting}"></progress>'
    count = text(f"{done:,} of {done + waiting:,}" + ", paused" * session.paused)
    return f'<div class="inline">{bar}{count}</div>'


class WorklistTab(Tab):
    title = "Worklist"

    def build(self) -> None:
        self.invitation = Viewer("Drop films, a folder or a zip here, or click to choose", LIMITS)
        with gr.Row():
            self.models = self.control(
                gr.CheckboxGroup(
                    parts.model_choices(self.state),
                    value=[MODELS[0]],
                    label="Models",
                    interactive=True,
                    scale=2,
                )
            )
            self.filter = self.control(
                gr.Radio(list(FILTERS), value="All", label="Show", interactive=True, scale=3)
            )
        with gr.Row(elem_classes="bar"):
            self.count = words(elem_id="count")
            self.pause = gr.Button("Pause", size="sm", scale=0, min_width=90, visible=False)
            self.export = gr.Button("Export CSV", size="sm", scale=0, min_width=110)
            self.clear = parts.Confirm(
                self, "Clear", "Remove all films, labels and impressions", self._clear
            )
        self.table = gr.Dataframe(
            interactive=False,
            show_label=False,
            label="Worklist",
            show_search="filter",
            buttons=[],
            max_height=620,
            visible=False,
            elem_id="films",
            elem_classes="compact",
        )
        words(text(ORDER, kind="small"))
        self.action(
            self.pause.click, lambda session: setattr(session, "paused", not session.paused)
        )
        self.action(self.export.click, self._export)
        self.action(self.table.select, self._open, with_event=True)

    def _clear(self, session: Session) -> None:
        session.clear(session.worklist)
        session.sheet, session.tab_states = (
            None,
            {
                kind: own
                for kind, own in session.tab_states.items()
                if not getattr(own, "follows_the_worklist", False)
            },
        )

    def _open(self, session: Session, event: dict[str, Any]) -> None:
        names = session.worklist.models
        open_row(session, event, "compare" if len(names) > 1 else "read")
        session.opened_with = names

    def _rows(self, session: Session) -> tuple[list[Model], list[Row]]:
        models = self.state.reader.ready(session, session.worklist.models)
        return models, sorted(rows_of(session, models), key=lambda row: -row.urgency)

    def show(self, session: Session, values: Values) -> Updates:
        names = parts.offered(self.state, session, values[self.models])
        if self.state.reader.ready(session, names):  # until one is ready, what was read stays
            self.state.reader.want(session, session.worklist, names)
        models, every = self._rows(session)
        rows = list(filter(FILTERS.get(values[self.filter], FILTERS["All"]), every))
        listed(session).order, listed(session).known = [row.entry for row in rows], len(every)
        waits = (parts.not_read(self.state, session, n) for n in names if n in session.unavailable)
        return self.clear.show(session, bool(every or session.waiting)) | {
            self.invitation: gr.update(visible=not every),
            self.models: gr.update(choices=parts.model_choices(self.state, session), value=names),
            self.count: progress(session) + text(*waits, kind="problem"),
            self.pause: gr.update(
                visible=session.waiting > 0, value="Go on" if session.paused else "Pause"
            ),
            self.export: gr.update(interactive=bool(every)),
            self.table: gr.update(visible=bool(every), value=_table(rows, models)),
        }

    def _export(self, session: Session) -> None:
        models, rows = self._rows(session)
        classes = [name for name in phrases.CLASS_NAMES if any(name in m.classes for m in models)]
        head = ["file", "status", "reason", "model", "label", "uncertain", "abnormal", *classes]
        head += [
            "extent_right",
            "extent_left",
            "severity",
            "doubt",
            "notes",
            "accession",
            "date",
            "view",
            "own_label",
        ]

        def lines(row: Row) -> list[list[object]]:
            entry, study = row.entry, row.entry.study
            named = {model.name: reading for model, reading in row.readings.items()}
            if row.overall and len(ensemble.voters(row.readings)) > 1:
                named["consensus"] = row.overall
            if not (named and entry.extent and entry.severity):
                return [
                    [entry.name, "waiting" if entry.status == "ok" else entry.status, entry.reason]
                ]
            burden = [
                round(entry.extent.right, 3),
                round(entry.extent.left, 3),
                entry.severity.total,
            ]
            facts = [study.accession, study.taken, study.projection, entry.label]
            return [
                [
                    *(
                        entry.name,
                        "ok",
                        "",
                        name,
                        seen.label,
                        str(seen.uncertain).lower(),
                        said["abnormal"],
                    ),
                    *map(said["probabilities"].get, classes),
                    *(*burden, seen.doubt, " ".join(seen.corrections + seen.warnings), *facts),
                ]
                for name, seen in named.items()
                if (said := seen.to_dict())
            ]

        session.download = (
            "worklist.csv",
            table_bytes(head, (line for row in rows for line in lines(row))),
        )


def _table(rows: Sequence[Row], models: Sequence[Model]) -> dict[str, Any]:
    def share(value: float | None) -> int | None:
        return None if value is None else min(max(round(100 * value), 1), 99)

    def cells(row: Row) -> dict[str, Any]:
        entry, seen = row.entry, row.overall
        found = {"No.": row.number, "File": entry.name, "Accession": entry.study.accession}
        found |= {"Date": str(entry.study.taken or ""), "View": entry.study.projection}
        found["Reading"] = (
            phrases.headline(seen)
            if seen
            else "Waiting"
            if entry.status == "ok"
            else entry.status.capitalize()
        )
        if len(models) > 1:
            found |= {
                m.title: phrases.call(row.readings[m]) if m in row.readings else "" for m in models
            }
        why = [entry.reason, *(phrases.why_uncertain(seen) if seen else []), *entry.corrections]
        return found | {
            "Confidence %": seen and share(seen.probabilities[seen.label]),
            "Abnormal %": seen and share(seen.abnormal),
            "Severity": entry.severity and round(entry.severity.total),
            "Your label": phrases.LABEL_NAMES.get(entry.label, ""),
            "Notes": " ".join(filter(None, ["The models disagree."] * row.disagree + why)),
        }

    table = [cells(row) for row in rows]
    head = [
        name
        for name in (table[0] if table else ())
        if any(line[name] not in ("", None) for line in table)
    ]
    data = [["" if line[name] is None else line[name] for name in head] for line in table]
    return {"headers": head or ["No."], "data": data}
