// The Read tab.

import { current, mountPicker } from "./current.js";
import { finder, modelChoice, percent } from "./dom.js";
import { offerMaps } from "./maps.js";
import { ReadingDisplay } from "./reading.js";
import { mountReport } from "./report.js";
import { View } from "./view.js";
import { Viewer } from "./viewer.js";

/** Bayes' rule on the model's measured sensitivity and specificity. */
function worth({ sensitivity, specificity }, prevalence) {
  if (!sensitivity || !specificity) return "This model's sensitivity and specificity have not been measured.";
  if (!(prevalence > 0 && prevalence < 1)) return "Give a number between 0 and 100.";
  const right = (end) => {
    const found = prevalence * sensitivity[end];
    return Math.round((100 * found) / (found + (1 - prevalence) * (1 - specificity[end]) || 1));
  };
  return (
    `About ${right("value")} in 100 COVID-19 calls are right (${right("low")} to ${right("high")}), and ` +
    `${Math.round(100 * (1 - sensitivity.value))} in 100 patients with COVID-19 get another call. ` +
    "This assumes films like the test set's."
  );
}

export function mount(root) {
  const find = finder(root);
  const view = new View(root);
  const viewer = new Viewer(view, "The film");
  find("viewer").append(viewer.element);
  const display = new ReadingDisplay(find, viewer, find("verdict"), find("note"));
  const chosen = modelChoice(find("models"), "radio", refresh);

  function showWorth() {
    find("worth").textContent = worth(chosen()[0], find("prevalence").valueAsNumber / 100);
  }

  function refresh() {
    const { film, local, error, name } = current;
    offerMaps(find, chosen());
    showWorth();
    viewer.showFilm(film, local);
    find("extent-card").hidden = !film;
    if (!film) return display.clear(error ? "No reading." : name ? "Reading…" : "The reading appears here.");
    const { right, left } = film.extent;
    find("extent").textContent = `Right lung ${percent(right)}, left lung ${percent(left)}.`;
    display.show(film, chosen()[0]);
  }

  current.addEventListener("change", () => {
    if (!current.film) view.reset();
    refresh();
  });
  current.addEventListener("model", ({ detail }) => {
    [...find("models").elements].find((input) => input.value === detail).click();
  });
  find("target").onchange = find("method").onchange = refresh;
  find("prevalence").oninput = showWorth;
  mountPicker(root);
  mountReport(root, () => chosen().map((model) => model.name));
  refresh();
  root.dataset.ready = true;
}
