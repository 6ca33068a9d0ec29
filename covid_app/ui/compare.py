"""One film, several models side by side."""

import gradio as gr

from covid_app import phrases
from covid_app.maps import AGREEMENT, agreement_map, chosen_map
from covid_app.server.films import Entry
from covid_app.server.sessions import Session
from covid_app.ui import parts, worklist
from covid_app.ui.components import viewer
from covid_app.ui.gallery import ExampleGallery
from covid_app.ui.parts import text, words
from covid_app.ui.tab import Tab, Updates, Values
from covid_models import ensemble
from covid_models.imaging.pictures import FORMATS


class CompareTab(Tab):
    title = "Compare"
    keys = "np"

    def build(self) -> None:
        with gr.Row(elem_classes="bar"):
            self.headline = words(elem_id="consensus")
            self.stepper = parts.Stepper(self, worklist.order)
        self.viewer = viewer.Viewer("Drop a chest X-ray here to compare the models on it", FORMATS)
        with gr.Row(elem_classes="columns"):
            with gr.Column(scale=3, min_width=320):
                self.table = gr.Dataframe(
                    interactive=False,
                    show_label=False,
                    label="Readings",
                    buttons=[],
                    column_widths=["20%"],  # or the first model to finish would set it
                    visible=False,
                    elem_id="readings",
                    elem_classes="compact",
                )
            with gr.Column(scale=2, min_width=300):
                choices = parts.model_choices(self.state)
                self.models = self.control(
                    gr.CheckboxGroup(
                        choices,
                        value=[name for _, name in choices],
                        label="Models",
                        interactive=True,
                    )
                )
                with gr.Row():
                    self.maps = parts.MapChoice(self, [AGREEMENT])
        self.note = words()
        self.report = parts.ReportForm(self, self.models, self.maps)
        self.gallery = ExampleGallery(self)
        words(text(" ".join(phrases.LIMITS), kind="small"))

    def press(self, session: Session, key: str) -> None:
        self.stepper.step(session, -1 if key == "p" else 1)

    def show(self, session: Session, values: Values) -> Updates:
        chosen, session.opened_with = session.opened_with or values[self.models], []
        names = parts.offered(self.state, session, chosen)
        self.state.reader.want(session, None, names)
        target, method, updates = self.maps.show(session, names, values)
        updates |= (
            self.stepper.show(session)
            | self.gallery.show(session)
            | self.report.show(session, values)
        )
        updates |= dict.fromkeys([self.headline, self.viewer, self.note], "")
        updates |= {
            self.models: gr.update(choices=parts.model_choices(self.state, session), value=names),
            self.table: gr.update(visible=False),
        }
        if (entry := session.current) and entry.status != "ok":
            updates[self.headline] = text(parts.about(entry), kind="small") + text(
                entry.reason, kind="problem"
            )
        elif entry:
            updates |= self._readings(session, entry, names, target, method)
        return updates

    def _readings(
        self, session: Session, entry: Entry, names: list[str], target: str, method: str
    ) -> Updates:
        chest = session.store.chest(entry.id)
        film, ready = viewer.film_of(entry, chest), self.state.reader.ready(session, names)
        readings = {m: entry.explanation(m, chest) for m in ready if m in entry.readings}
        seen = {model.name: explanation for model, explanation in readings.items()}
        maps = {m.name: chosen_map(m, seen[m.name], target, method) for m in readings}
        unread = {n: parts.not_read(self.state, session, n) for n in names if n not in maps}
        shown = [
            viewer.panel(
                film,
                maps.get(n),
                seen.get(n),
                self.state.models.title(n),
                caption=unread.get(n, ""),
            )
            for n in names
        ]
        notes = [each.note for each in maps.values()]
        # Until every model that can has read the film, a consensus would change under the eye.
        finished = all(session.unavailable.get(name) for name in unread)
        agreed = ensemble.consensus(readings) if finished else None
        if agreed and method == AGREEMENT:
            common = agreement_map(readings, agreed, target)
            shown = [
                viewer.panel(film, title="The plain film"),
                viewer.panel(film, common, agreed, "Consensus"),
            ]
            notes = [common.note]
        verdict = text("The consensus appears when every model has finished.", kind="waiting") * (
            not finished
        )
        if agreed:
            verdict = text(
                f"Consensus: {phrases.headline(agreed)}", kind=f"headline {phrases.tone(agreed)}"
            )
        said = [
            *chest.warnings,
            phrases.agreement({m.title: seen[m.name].label for m in readings}) * finished,
        ]
        notes += [phrases.about_consensus(readings)] * bool(agreed)
        notes += [sentence for model in readings for sentence in phrases.about_model(model)]
        head, *rows = phrases.table(readings, agreed)
        return {
            self.headline: text(" ".join([parts.about(entry), *entry.corrections]), kind="small")
            + f'<div class="inline">{verdict}{text(" ".join(said))}</div>'
            + text(*(session.unavailable.get(name) for name in unread), kind="problem"),
            self.viewer: viewer.panels(shown or [viewer.panel(film)]),
            self.table: gr.update(visible=bool(rows), value={"headers": head, "data": rows}),
            self.note: text(" ".join(dict.fromkeys(notes)), kind="small"),
        }
