"""The page: a heading and five tabs. Their behaviour is in static/, and runs in the browser."""

from pathlib import Path
from typing import Any

import gradio as gr

from covid_app import phrases
from covid_app.server import api
from covid_app.server.state import AppState
from covid_app.tabs import compare, models, read, timeline, worklist

STATIC = Path(__file__).parent / "static"
TITLE = "Chest X-ray reader"
TABS = {
    "Read": read,
    "Compare": compare,
    "Worklist": worklist,
    "Timeline": timeline,
    "Models": models,
}


def build(state: AppState) -> gr.Blocks:
    with gr.Blocks(title=TITLE, analytics_enabled=False, fill_width=True) as blocks:
        gr.HTML(
            f'<header class="cxr masthead"><h1>{TITLE}</h1>'
            f"<p>{phrases.NOT_FOR_DIAGNOSIS}</p></header>",
            apply_default_css=False,
            js_on_load=None,
        )
        with gr.Tabs():
            for title, tab in TABS.items():
                # Read passes films on to Worklist, so all but the heavy cards exist from the start.
                with gr.Tab(title, elem_id=title.lower(), render_children=tab is not models):
                    tab.build(state)
        api.add_gradio_endpoints(state)
    return blocks


def appearance() -> dict[str, Any]:
    scripts = (
        f'<link rel="modulepreload" href="cxr/static/{js.name}">' for js in STATIC.glob("*.js")
    )
    return {
        # The system's own fonts: Gradio's default ones come from another server.
        "theme": gr.themes.Base(
            primary_hue="sky",
            neutral_hue="slate",
            font=[gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")],
            font_mono=[gr.themes.Font("ui-monospace"), gr.themes.Font("monospace")],
        ),
        "head": '<link rel="stylesheet" href="cxr/static/page.css">' + "".join(scripts),
        "footer_links": [],
    }
