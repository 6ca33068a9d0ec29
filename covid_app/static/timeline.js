// The Timeline tab.

import { element, finder, modelChoice, percent, say, showWaits, small } from "./dom.js";
import { acceptFiles } from "./drop.js";
import { Film } from "./film.js";
import { offerMaps } from "./maps.js";
import { plot } from "./plot.js";
import { ReadingDisplay } from "./reading.js";
import { View } from "./view.js";
import { Viewer } from "./viewer.js";

const MAX_FILMS = 30;
const DAY_MS = 86_400_000;

function warnings(entries) {
  const differ = (fact) => new Set(entries.map(({ film }) => film[fact]).filter(Boolean)).size > 1;
  const guessed = entries.length > 1 && entries.some(({ film, own }) => !film.taken && own === null);
  return [
    differ("patient") && "The DICOM patient ids differ: these films may not be of one patient.",
    differ("projection") && "The projections differ (AP and PA), which changes how the lungs look.",
    guessed && "Films without a DICOM date are placed a day apart, in name order. Set their days.",
  ].filter(Boolean);
}

/** The user's own day comes first, then the DICOM date; other films follow, a day apart. */
function setDays(entries) {
  const dayOf = ({ film }) => Date.parse(film.taken) / DAY_MS;
  const dates = entries.filter(({ film }) => film.taken).map(dayOf);
  const first = Math.min(...dates);
  let next = dates.length ? Math.max(...dates) - first + 1 : 0;
  for (const entry of entries) {
    const found = entry.film.taken ? dayOf(entry) - first : next++;
    entry.input.value = entry.day = entry.own ?? found;
  }
}

export function mount(root) {
  const find = finder(root);
  const view = new View(root);
  const chosen = modelChoice(find("models"), "radio", refresh);
  let entries = [];
  let [turns, clears, opening] = [0, 0, 0];

  function enter(film) {
    const display = new ReadingDisplay(find, new Viewer(view, film.name));
    const entry = { film: film.hold(root), display, own: null, input: element("input", { type: "number", step: "any" }) };
    entry.input.onchange = ({ target }) => {
      entry.own = Number.isFinite(target.valueAsNumber) ? target.valueAsNumber : null;
      refresh();
    };
    const remove = element("button", { ariaLabel: `Remove ${film.name}`, onclick: () => drop([entry]) }, "Remove");
    entry.card = element(
      "section",
      { className: "card panel" },
      element("div", { className: "controls" }, element("label", {}, "Day ", entry.input), remove),
      display.viewer.element,
      small([film.name, film.taken, film.projection, ...film.corrections].filter(Boolean).join(" · ")),
      display.verdict,
      element("p", {}, `Extent of opacity: ${percent(film.extent.both)}.`),
      display.note,
    );
    display.viewer.showFilm(film);
    entries.push(entry);
  }

  function drop(gone) {
    for (const { film, card, display } of gone) {
      film.release(root);
      display.viewer.removed.abort();
      card.remove();
    }
    entries = entries.filter((entry) => !gone.includes(entry));
    refresh();
  }

  async function refresh() {
    const turn = ++turns;
    const [model] = chosen();
    offerMaps(find, [model]);
    setDays(entries);
    say(find("flag"), warnings(entries).join(" "));
    find("body").hidden = !entries.length;
    const ordered = entries.toSorted((a, b) => a.day - b.day);
    const [row, focused] = [find("panels"), document.activeElement];
    if (ordered.some(({ card }, n) => row.children[n] !== card)) {
      row.append(...ordered.map(({ card }) => card));
      focused.focus();
    }
    const readings = await Promise.all(ordered.map(({ film, display }) => display.show(film, model)));
    if (turn !== turns) return;
    find("plot").hidden = !readings.length || readings.includes(null);
    if (find("plot").hidden) return;
    const series = {
      "Chance of COVID-19": readings.map((reading) => reading.probabilities.covid),
      "Chance that the lungs are abnormal": readings.map((reading) => reading.abnormal),
      "Extent of opacity": ordered.map(({ film }) => film.extent.both),
    };
    find("plot").replaceChildren(...plot(ordered.map(({ day }) => day), series, Math.max(300, root.clientWidth - 30)));
  }

  acceptFiles(root, async (files) => {
    if (entries.length + opening + files.length > MAX_FILMS) {
      return say(find("status"), `A timeline takes at most ${MAX_FILMS} films. None was added.`, true);
    }
    const [started, problems] = [clears, []];
    opening += files.length;
    for (const file of files) {
      if (started === clears) {
        say(find("status"), `Opening ${file.name}…`);
        const film = await Film.upload(file).catch((error) => void problems.push(`${file.name}: ${error.message}`));
        if (film && started === clears) enter(film);
        else film?.release(root);
        refresh();
      }
      opening--;
    }
    say(find("status"), problems.join("\n"), true);
  });
  find("clear").onclick = () => {
    clears++;
    say(find("status"), "");
    drop(entries);
  };
  find("target").onchange = find("method").onchange = refresh;
  showWaits(find("status"));
  refresh();
  root.dataset.ready = true;
}
