// The PDF form. An impression belongs to its film, so it cannot end up on another's report.

import { current } from "./current.js";
import { download, finder, say } from "./dom.js";

export function mountReport(root, modelNames) {
  const find = finder(root);
  const [impression, button, line] = [find("impression"), find("report"), root.querySelector(".report .notice")];
  const refresh = () => {
    impression.value = current.film?.impression ?? "";
    impression.disabled = button.disabled = !current.film;
  };
  current.addEventListener("impression", refresh);
  current.addEventListener("change", () => {
    refresh();
    find("whole").checked = false;
    say(line, "");
  });
  impression.oninput = () => (current.film.impression = impression.value);
  impression.onchange = () => current.dispatchEvent(new Event("impression"));
  button.onclick = async () => {
    if (!modelNames().length) return say(line, "No model has read this film yet.", true);
    try {
      say(line, "Writing…");
      download(await current.film.report(modelNames(), find("whole").checked), "chest-x-ray-reading.pdf");
      say(line, "");
    } catch (error) {
      say(line, error.message, true);
    }
  };
  refresh();
}
