"""One film, one model."""

import gradio as gr

from covid_app import performance, phrases
from covid_app.maps import chosen_map
from covid_app.server.films import Entry
from covid_app.server.sessions import Session
from covid_app.ui import parts, worklist
from covid_app.ui.components import viewer
from covid_app.ui.gallery import ExampleGallery
from covid_app.ui.parts import text, words
from covid_app.ui.tab import Tab, Updates, Values
from covid_models import MODELS
from covid_models.imaging.pictures import FORMATS

LABEL_KEYS = dict(zip("1234", phrases.LABEL_NAMES, strict=False))


class ReadTab(Tab):
    title = "Read"
    keys = "np" + "".join(LABEL_KEYS)

    def build(self) -> None:
        with gr.Row(elem_classes="bar"):
            self.headline = words(elem_id="headline")
            self.stepper = parts.Stepper(self, worklist.order)
        with gr.Row(elem_classes="columns"):
            with gr.Column(scale=3, min_width=320):
                self.viewer = viewer.Viewer(
                    "Drop a chest X-ray here, paste one, or click to choose", FORMATS
                )
                self.note = words()
                self.gallery = ExampleGallery(self)
            with gr.Column(scale=2, min_width=300):
                self.model = self.control(
                    gr.Radio(
                        parts.model_choices(self.state),
                        value=MODELS[0],
                        label="Model",
                        interactive=True,
                    )
                )
                self.probabilities = gr.Label(
                    show_label=False,
                    label="Probabilities",
                    show_heading=False,
                    visible=False,
                    elem_id="probabilities",
                )
                self.statements = words()
                with gr.Row():
                    self.maps = parts.MapChoice(self)
                with gr.Accordion("What is a COVID-19 call worth?", open=False):
                    label = "Share of your patients who have COVID-19, in per cent"
                    self.prevalence = self.control(gr.Number(5, label=label, interactive=True))
                    self.worth = words(elem_id="worth")
                self.report = parts.ReportForm(self, self.model, self.maps)
                choices = [
                    (f"{phrases.LABEL_NAMES[name]} ({key})", name)
                    for key, name in LABEL_KEYS.items()
                ]
                self.label = self.control(
                    gr.Radio(
                        choices,
                        label="Your own label, for Validate",
                        info="A key labels the film and opens the next.",
                        interactive=True,
                        visible=False,
                    ),
                    triggers=False,
                )
                self.limits = words()
        self.action(self.label.input, self._set_label, [self.label])

    def _set_label(self, session: Session, label: str) -> None:
        if session.current and label in phrases.LABEL_NAMES:
            session.current.label = label

    def press(self, session: Session, key: str) -> None:
        if key in LABEL_KEYS:
            self._set_label(session, LABEL_KEYS[key])
        self.stepper.step(session, -1 if key == "p" else 1)

    def show(self, session: Session, values: Values) -> Updates:
        chosen, session.opened_with = session.opened_with or values[self.model], []
        name, *_ = parts.offered(self.state, session, chosen) or MODELS
        self.state.reader.want(session, None, [name])
        target, method, updates = self.maps.show(session, [name], values)
        figures = self.state.models.config(name, session.own_models).get("figures", {})
        prevalence = values[self.prevalence]
        prevalence = prevalence / 100 if isinstance(prevalence, int | float) else 0
        entry, readable = session.current, bool(session.current and session.current.status == "ok")
        updates |= (
            self.stepper.show(session)
            | self.gallery.show(session)
            | self.report.show(session, values)
        )
        updates |= {
            self.model: gr.update(choices=parts.model_choices(self.state, session), value=name),
            self.worth: text(performance.worth_of_a_call(figures, prevalence)),
            self.limits: text(
                " ".join(
                    [
                        *phrases.LIMITS,
                        performance.findings_missed(figures),
                        *[phrases.EXTENT_LIMITS] * readable,
                    ]
                ),
                kind="small",
            ),
            self.label: gr.update(
                visible=readable and len(session.worklist.entries) > 1,
                value=(entry and entry.label) or None,
            ),
            self.probabilities: gr.update(visible=False),
        }
        updates |= dict.fromkeys([self.headline, self.viewer, self.note, self.statements], "")
        if entry and not readable:
            updates[self.headline] = text(parts.about(entry), kind="small") + text(
                entry.reason, kind="problem"
            )
        elif entry:
            updates |= self._reading(session, entry, name, target, method)
        return updates

    def _reading(
        self, session: Session, entry: Entry, name: str, target: str, method: str
    ) -> Updates:
        chest = session.store.chest(entry.id)
        film, about = (
            viewer.film_of(entry, chest),
            text(" ".join([parts.about(entry), *entry.corrections]), kind="small"),
        )
        model = next(iter(self.state.reader.ready(session, [name])), None)
        if model not in entry.readings or not model:
            return {
                self.headline: about
                + text(parts.not_read(self.state, session, name), kind="waiting"),
                self.viewer: viewer.panels([viewer.panel(film)]),
            }
        seen = entry.explanation(model, chest)
        shown = chosen_map(model, seen, target, method)
        in_lungs = (
            f"{shown.in_lungs:.0%} of the heat lies in the lungs."
            if shown.in_lungs is not None
            else ""
        )
        # As everywhere, never 0% or 100%: no test set could support either.
        shares = {
            phrases.CLASS_NAMES[c]: min(max(p, 0.01), 0.99) for c, p in seen.probabilities.items()
        }
        return {
            self.headline: about
            + text(phrases.headline(seen), kind=f"headline {phrases.tone(seen)}"),
            self.viewer: viewer.panels([viewer.panel(film, shown, seen, reader=model.title)]),
            self.note: text(f"{shown.note} {in_lungs}", kind="small"),
            self.probabilities: gr.update(visible=True, value=shares),
            self.statements: text(
                *phrases.statements(seen), *phrases.about_model(model), *phrases.burden(chest)
            ),
        }
