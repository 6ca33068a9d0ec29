"""The example films that an empty page offers."""

from typing import Any

import gradio as gr
from gradio.components.gallery import GalleryData, GalleryImage
from gradio.data_classes import ImageData

from covid_app.errors import UnusableRequest
from covid_app.examples import Example, download_all
from covid_app.server.films import Entry
from covid_app.server.sessions import FilmList, Session
from covid_app.server.state import AppState
from covid_app.ui.components.scripted import WithoutStub
from covid_app.ui.tab import Tab, Updates


class Thumbnails(gr.Gallery, metaclass=WithoutStub):
    """A gallery of addresses on our own server. Gradio's would copy files to its shared route."""

    is_template = True

    def postprocess(self, value: Any) -> GalleryData:
        images = [GalleryImage(image=ImageData(url=url), caption=name) for url, name in value or []]
        return GalleryData(root=list(images))


def add_example(state: AppState, session: Session, example: Example, to: FilmList) -> Entry:
    data = example.path.read_bytes()
    return state.queue.workers.submit(
        state.reader.add, session, to, example.name, data, True
    ).result()


def download_cases(cases: list[Example]) -> None:
    if failed := download_all(cases):
        causes = " ".join(dict.fromkeys(failed.values()))
        raise UnusableRequest(f"{len(failed)} of the teaching cases were not downloaded. {causes}")


class ExampleGallery:
    def __init__(self, tab: Tab) -> None:
        self._state = tab.state
        with gr.Accordion("Example films", elem_classes="examples") as self._box:
            self._gallery = Thumbnails(
                show_label=False,
                label="Example films",
                columns=9,
                allow_preview=False,
                object_fit="cover",
                buttons=[],
                interactive=False,
                container=False,
            )
            self._fetch = gr.Button(size="sm", visible=False)
        tab.action(self._gallery.select, self._open, with_event=True)
        tab.action(self._fetch.click, lambda _: download_cases(self._state.examples.all))

    def _open(self, session: Session, event: dict[str, Any]) -> None:
        example = self._state.examples.all[int(event["value"]["image"]["url"].rpartition("/")[2])]
        session.current = add_example(self._state, session, example, session.worklist)

    def show(self, session: Session) -> Updates:
        present = self._state.examples.present()
        missing = sum(bool(e.url) for e in self._state.examples.all) - sum(
            bool(e.url) for e in present.values()
        )
        return {
            self._box: gr.update(open=session.current is None),
            self._gallery: [(f"cxr/examples/{n}", example.name) for n, example in present.items()],
            self._fetch: gr.update(
                visible=missing > 0,
                value=f"Download {missing} teaching cases from their publishers",
            ),
        }
