// The Compare tab. Its networks run only while it is in view.

import { current, mountPicker } from "./current.js";
import { element, finder, modelChoice, percent, say, small } from "./dom.js";
import { offerMaps } from "./maps.js";
import { ReadingDisplay, verdictParts } from "./reading.js";
import { mountReport } from "./report.js";
import { setup } from "./server.js";
import { View } from "./view.js";
import { Viewer } from "./viewer.js";

const panel = (title, ...parts) => element("section", { className: "card panel" }, element("h3", {}, title), ...parts);
const interval = ({ value, low, high }) => `${percent(value)} (${Math.round(100 * low)}–${Math.round(100 * high)})`;

function measured({ sensitivity, specificity }) {
  if (!sensitivity || !specificity) return "Sensitivity and specificity have not been measured.";
  return `COVID-19 on test films: sensitivity ${interval(sensitivity)}, specificity ${interval(specificity)}.`;
}

export function mount(root) {
  const find = finder(root);
  const view = new View(root);
  const chosen = modelChoice(find("models"), "checkbox", refresh);
  const plain = Object.assign(new Viewer(view, "The plain film"), { plain: true });
  const agreement = new Viewer(view, "Where the models agree");
  find("agreement").append(agreement.element);
  find("panels").append(panel("Film", plain.element));
  const panels = setup.models.map((model) => {
    const display = new ReadingDisplay(find, new Viewer(view, model.title));
    const card = panel(model.title, display.viewer.element, display.verdict, small(measured(model)), display.note);
    find("panels").append(card);
    return { model, display, card };
  });
  let turns = 0;
  let read = []; // the names of the models that have read the film
  let summarised = "";

  async function refresh() {
    const turn = ++turns;
    const { local } = current;
    const film = root.offsetParent || plain.film === current.film ? current.film : null;
    const models = chosen();
    const subject = JSON.stringify([film?.id, models.map((model) => model.name)]);
    if (subject !== summarised) {
      // Its place is kept meanwhile, so that the panels do not jump when it arrives.
      showSummary({ disagreement: "" });
      find("summary").hidden = !film || models.length < 2;
      find("verdict").append(small("The consensus appears when every model has finished."));
      read = [];
    }
    offerMaps(find, models);
    for (const viewer of [plain, agreement]) viewer.showFilm(film, local);
    const readings = panels.map(({ model, display, card }) => {
      card.hidden = !models.includes(model);
      display.viewer.showFilm(film, local);
      return film && !card.hidden ? display.show(film, model) : display.clear();
    });
    const done = await Promise.all(readings);
    if (turn !== turns) return;
    read = panels.filter((_, n) => done[n]).map(({ model }) => model.name);
    if (read.length < 2) return showSummary({ disagreement: "" });
    const summary = await film.consensus(read).catch((error) => ({ disagreement: error.message }));
    if (turn !== turns) return;
    summarised = subject;
    showSummary(summary);
  }

  function showSummary({ disagreement, consensus }) {
    find("summary").hidden = !disagreement && !consensus;
    find("agreed").hidden = !consensus;
    say(find("flag"), disagreement);
    find("voters").textContent = consensus ? `Consensus of ${consensus.voters.join(", ")}` : "";
    find("verdict").replaceChildren(...(consensus ? verdictParts(consensus) : []));
    if (!consensus) return;
    if (!consensus.calibrated) find("verdict").append(small("These models have not been calibrated together."));
    const target = find("target").value in consensus.maps ? find("target").value : consensus.label;
    const map = consensus.maps[target];
    agreement.showMap(map, `${map.evidence ? "Shared" : "No shared"} evidence for “${setup.classNames[target]}”`);
  }

  current.addEventListener("change", () => {
    if (!current.film) view.reset();
    refresh();
  });
  new IntersectionObserver(([seen]) => seen.isIntersecting && refresh()).observe(root);
  find("target").onchange = find("method").onchange = refresh;
  mountPicker(root);
  mountReport(root, () => read);
  root.dataset.ready = true;
}
