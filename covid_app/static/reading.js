// One model's reading of one film: its verdict in words and bars, and its map in a viewer.

import { element, notice, small } from "./dom.js";
import { chosenMap } from "./maps.js";
import { setup } from "./server.js";

const SLOW_MS = 1500;

export function verdictParts(verdict) {
  const bars = Object.entries(verdict.probabilities).map(([name, probability]) => {
    const fill = element("span", { style: `width: ${100 * probability}%` });
    return element(
      "li",
      { className: name === verdict.label ? "called" : "" },
      element("span", {}, setup.classNames[name]),
      element("b", {}, verdict.percents[name]),
      element("span", { className: "bar", ariaHidden: "true" }, fill),
    );
  });
  return [
    element("h2", { className: `headline ${tone(verdict)}` }, verdict.headline),
    element("ul", { className: "bars" }, ...bars),
    ...verdict.statements.map((statement) => element("p", {}, statement)),
  ];
}

export const tone = ({ label, uncertain }) =>
  uncertain ? "unsure" : label === "normal" || label === "non-covid" ? "clear" : "found";

export class ReadingDisplay {
  #turns = 0;

  constructor(find, viewer, verdict = element("div"), note = small("")) {
    Object.assign(this, { find, viewer, verdict, note });
  }

  clear(text = "") {
    this.#turns++;
    this.shown = null;
    this.viewer.showMap(null);
    this.note.textContent = "";
    this.verdict.replaceChildren(small(text));
  }

  /** Gives the reading, or null if it failed. A slow answer never replaces a later one. */
  async show(film, model) {
    if (this.shown?.film !== film || this.shown.model !== model) this.clear("Reading…");
    const turn = ++this.#turns;
    const why = model.fetches ? "downloads its ImageNet layers" : "takes some seconds to get ready";
    const slow = setTimeout(() => {
      if (turn === this.#turns) this.verdict.replaceChildren(small(`Reading… On first use, this model ${why}.`));
    }, SLOW_MS);
    try {
      const reading = await film.reading(model.name).finally(() => clearTimeout(slow));
      if (turn !== this.#turns) return reading;
      if (!this.shown) this.verdict.replaceChildren(...verdictParts(reading));
      this.shown = { film, model };
      this.viewer.showMap(null, "Working…");
      const { map, caption, note } = await chosenMap(this.find, film, model, reading);
      if (turn !== this.#turns) return reading;
      this.viewer.showMap(map, caption);
      this.note.textContent = note;
      return reading;
    } catch (error) {
      if (turn === this.#turns) {
        this.clear();
        this.verdict.replaceChildren(notice(error.message));
      }
      return null;
    }
  }
}
