"""The models on the visitor's own labelled films, and calibrating one of them to her site."""

import base64
import html
import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gradio as gr

from covid_app import phrases
from covid_app.errors import UnusableRequest
from covid_app.server.sessions import Session
from covid_app.ui import parts, worklist
from covid_app.ui.components.viewer import Viewer
from covid_app.ui.parts import text, words
from covid_app.ui.tab import Tab, Updates, Values
from covid_eval.validation.analysis import CONDITION_NAMES, HEADER_FACTS, Validation
from covid_eval.validation.labels import LEAVE_OUT, MOST_WORDS, Labels, Sheet, label_films
from covid_eval.validation.local_calibration import LocalCalibration, calibrate_locally
from covid_eval.validation.plots import saved
from covid_eval.validation.results import METHOD, Results
from covid_models import MODELS
from covid_models.errors import DataError

NONE = "(none)"
FILTERS = ("Wrong", "Models disagree", "All")
DETAIL = (
    "A folder or zip of films, with a CSV or Excel sheet of their labels. Folders named after "
    "the classes need no sheet."
)
CLASSES = [
    *((title, name) for name, title in phrases.LABEL_NAMES.items()),
    ("Leave these out", LEAVE_OUT),
]
LISTED = 30


@dataclass
class Validating:
    follows_the_worklist = True

    sheet: Sheet | None = None  # that the columns were chosen for
    meanings: dict[str, str] | None = None
    labels: Labels | None = None
    inputs: object = None  # all that `results` follows from
    results: Results | None = None
    plots: str = ""
    local: LocalCalibration | None = None


def _list(label: str, **options: Any) -> gr.Dropdown:
    return gr.Dropdown(
        [], value=None, label=label, filterable=False, interactive=True, min_width=200, **options
    )


def _frame(label: str, **options: Any) -> gr.Dataframe:
    return gr.Dataframe(
        label=label,
        show_label=False,
        interactive=False,
        buttons=[],
        wrap=True,
        elem_classes="compact",
        **options,
    )


def _value(table: list[list[Any]]) -> dict[str, Any]:
    return {"headers": table[0], "data": table[1:]}


def _zipped(files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


class ValidateTab(Tab):
    title = "Validate"

    def build(self) -> None:
        self.invitation = Viewer(
            "Which model works at your hospital? Drop your labelled films here", DETAIL
        )
        self.status = words(elem_id="validation-status")
        with gr.Row(visible=False) as self.columns:
            self.file_column, self.label_column = (
                self.control(_list(f"The sheet's {what} column")) for what in ("file", "label")
            )
        with gr.Row(elem_classes="days"):
            self.words = [
                self.control(gr.Textbox(visible=False), triggers=False) for _ in range(MOST_WORDS)
            ]
            self.meanings = [
                self.control(_list("", visible=False, scale=0)) for _ in range(MOST_WORDS)
            ]
        self.problems = words(elem_id="validation-problems")
        with gr.Column(visible=False) as self.scored:
            self._build_results()
            self._build_calibration()

    def _build_results(self) -> None:
        self.overview = words()
        self.summary = _frame("The models on your films", elem_id="summary")
        self.differences = words(elem_id="differences")
        with gr.Row():
            self.condition = self.control(_list("What counts as positive"))
            self.by = self.control(_list("Figures by"))
            self.program = self.control(_list("Another program's probabilities"))
            report = gr.Button("Download the report, tables and plots", variant="primary")
        self.subgroups = _frame("Figures by group", visible=False, elem_id="subgroups")
        self.plots = words(elem_id="plots")
        self.filter = self.control(
            gr.Radio(
                FILTERS,
                value=FILTERS[0],
                label="Films. A click opens one in Compare",
                interactive=True,
            )
        )
        self.films = _frame("Films", max_height=360, show_search="filter", elem_id="validated")
        self.action(report.click, self._download_report)
        self.action(
            self.films.select,
            lambda session, event: worklist.open_row(session, event, "compare"),
            with_event=True,
        )

    def _build_calibration(self) -> None:
        with gr.Row(elem_classes="bar"):
            model = gr.Dropdown(
                parts.model_choices(self.state),
                value=MODELS[0],
                label="Calibrate for my site",
                filterable=False,
                interactive=True,
            )
            target = gr.Number(
                90, label="COVID-19 sensitivity to aim for, in per cent", interactive=True
            )
            calibrate = gr.Button("Calibrate")
        self.calibration = _frame("Before and after", visible=False, elem_id="calibration")
        self.calibrated = words()
        self.weights = gr.Button("Download the calibrated model", size="sm", visible=False)
        self.action(
            calibrate.click,
            self._calibrate,
            [self.control(model, False), self.control(target, False)],
        )
        self.action(self.weights.click, self._download_weights)

    def show(self, session: Session, values: Values) -> Updates:
        own, entries = self.own(session, Validating), list(session.worklist.entries.values())
        names = list(self.state.models.folders)
        self.state.reader.want(session, session.worklist, names)
        updates: Updates = {
            self.invitation: gr.update(visible=not entries),
            self.scored: gr.update(visible=False),
            self.status: worklist.progress(session),
        }
        if not entries or (
            session.waiting and not session.paused and session.unsent + len(session.zips)
        ):
            said = (
                text(f"{session.sheet.name} is here. Now drop the films.")
                if session.sheet and not entries
                else ""
            )
            return updates | self._label_controls(Labels()) | {self.problems: said}
        try:
            labels = own.labels = self._labels(session, own, values)
            updates |= self._label_controls(labels)
            if (waiting := self._waiting_for(session, labels, names)) is None:
                return updates | self._results(session, own, labels, values)
        except DataError as error:
            waiting = str(error)
        return updates | {self.status: updates[self.status] + text(waiting, kind="problem")}

    def _labels(self, session: Session, own: Validating, values: Values) -> Labels:
        columns = [values[self.file_column] or "", values[self.label_column] or ""]
        if own.sheet is not session.sheet or not own.labels or not own.labels.words:
            own.sheet, columns = session.sheet, ["", ""]
        chosen = zip(self.words, self.meanings, strict=True)
        own.meanings = (own.meanings or {}) | {
            values[w]: values[m] for w, m in chosen if values[w] and values[m]
        }
        return label_films(
            list(session.worklist.entries.values()),
            session.sheet,
            columns[0],
            columns[1],
            own.meanings,
        )

    def _label_controls(self, labels: Labels) -> Updates:
        updates: Updates = {box: gr.update(visible=False) for box in self.meanings}
        shown = (
            labels.words
            if len(labels.words) <= MOST_WORDS
            else dict.fromkeys(labels.unknown_words, "")
        )
        for (word, label), hidden, box in zip(
            shown.items(), self.words, self.meanings, strict=False
        ):
            updates[hidden] = word
            updates[box] = gr.update(
                visible=True, choices=CLASSES, label=f"“{word}” means", value=label or None
            )
        return updates | {
            self.columns: gr.update(visible=bool(labels.columns)),
            self.file_column: gr.update(choices=labels.columns, value=labels.file_column or None),
            self.label_column: gr.update(choices=labels.columns, value=labels.label_column or None),
            self.problems: text(*labels.problem_lines(LISTED), kind="problem small"),
        }

    def _waiting_for(self, session: Session, labels: Labels, names: list[str]) -> str | None:
        """None once the films can be scored."""
        if labels.unknown_words:
            return "Say what each of your labels means. The films are then scored."
        if not labels.films:
            return (
                "No film has a label yet. Drop a sheet, check its columns, or label films in "
                "Read with the keys 1 to 4."
            )
        if loading := [name for name in names if session.unavailable.get(name) == ""]:
            return parts.not_read(self.state, session, loading[0])
        models = set(self.state.reader.ready(session, names))
        unread = any(
            film.item.status == "ok" and models - film.item.readings.keys() for film in labels.films
        )
        return "" if unread or session.waiting else None

    def _results(
        self, session: Session, own: Validating, labels: Labels, values: Values
    ) -> Updates:
        models = self.state.reader.ready(session, self.state.models.folders)
        facts = [
            fact for fact in HEADER_FACTS if any(getattr(f.item.study, fact) for f in labels.films)
        ]
        groups = list(dict.fromkeys([*facts, *labels.columns]))
        condition = (
            values[self.condition]
            if values[self.condition] in CONDITION_NAMES and own.results
            else ""
        )
        by = values[self.by] if values[self.by] in groups else ""
        program = values[self.program] if values[self.program] in labels.columns else ""
        inputs = (
            models,
            condition,
            by,
            program,
            [(f.item, f.label, f.patient, f.item.blind_call) for f in labels.films],
        )
        problem = ""
        if inputs != own.inputs or not own.results:
            try:
                validation = Validation(labels.films, models, condition, program)
            except DataError as error:
                problem, program, validation = (
                    str(error),
                    "",
                    Validation(labels.films, models, condition),
                )
            own.results = Results(validation, labels, [by] * bool(by))
            own.inputs = models, validation.condition, by, program, inputs[-1]
            own.plots = "".join(
                _picture(name, saved(plot, "png", 80)) for name, plot in own.results.plots.items()
            )
        results, local = own.results, own.local
        missing = [session.unavailable.get(name) for name in self.state.models.folders]
        return {
            self.scored: gr.update(visible=True),
            self.overview: text(" ".join(results.overview()))
            + text(problem, *missing, kind="problem"),
            self.summary: _value(results.summary()),
            self.differences: text(*results.differences) + text(METHOD, kind="small"),
            self.condition: gr.update(
                choices=[(v, k) for k, v in CONDITION_NAMES.items()],
                value=results.validation.condition,
            ),
            self.by: gr.update(choices=[NONE, *groups], value=by or NONE),
            self.program: gr.update(choices=[NONE, *labels.columns], value=program or NONE),
            self.subgroups: gr.update(visible=bool(by), value=_value(results.subgroups)),
            self.plots: own.plots,
            self.films: _value(self._films(session, results.validation, values[self.filter])),
            self.calibration: gr.update(visible=bool(local), value=local and _value(local.table())),
            self.calibrated: text(f"Read, Compare and Worklist now offer you {local.model.title}.")
            if local
            else "",
            self.weights: gr.update(visible=bool(local)),
        }

    def _films(self, session: Session, validation: Validation, shown: str) -> list[list[Any]]:
        """A film is wrong if the consensus is; with one model, if that is."""
        entries = list(session.worklist.entries.values())
        numbers: dict[object, int] = {entry: number for number, entry in enumerate(entries, 1)}
        right, classed = validation.right(validation.readers[list(validation.predictions)[-1]])
        rows: list[list[Any]] = []
        for n, film in enumerate(validation.films):
            seen = [each[n] for each in validation.predictions.values()]
            differ = phrases.disagree([one.label for one in seen])
            if {"Wrong": classed[n] and not right[n], "Models disagree": differ}.get(shown, True):
                rows.append(
                    [
                        numbers[film.item],
                        film.item.name,
                        phrases.LABEL_NAMES[film.label],
                        *map(phrases.call, seen),
                    ]
                )
        listed = worklist.listed(session)
        listed.order, listed.known = [entries[row[0] - 1] for row in rows], len(entries)
        return [
            [
                "No.",
                "File",
                "Your label",
                *(validation.readers[name].title for name in validation.predictions),
            ],
            *rows,
        ]

    def _scored(self, session: Session) -> tuple[Validating, Results]:
        if not (own := self.own(session, Validating)).results:
            raise UnusableRequest("No films have been scored yet.")
        return own, own.results

    def _download_report(self, session: Session) -> None:
        own, results = self._scored(session)
        session.download = "validation.zip", _zipped(results.files(own.local))

    def _calibrate(self, session: Session, name: str, target: float | None) -> None:
        own, results = self._scored(session)
        if not (model := next((m for m in results.validation.models if m.name == name), None)):
            raise UnusableRequest(parts.not_read(self.state, session, name))
        own.local = calibrate_locally(results.validation, model, (target or 0) / 100)
        session.own_models[own.local.model.name] = own.local.model

    def _download_weights(self, session: Session) -> None:
        if local := self.own(session, Validating).local:
            name = local.model.name
            session.download = (
                f"{name}.zip",
                _zipped({f"{name}/{k}": v for k, v in local.files().items()}),
            )


def _picture(name: str, png: bytes) -> str:
    return (
        f'<img alt="{html.escape(name)} plot" '
        f'src="data:image/png;base64,{base64.b64encode(png).decode()}">'
    )
