// Building the page. Strings always become text, never markup.

import { setup, waiting } from "./server.js";

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const small = (text) => element("p", { className: "small" }, text);
export const notice = (text) => element("p", { className: "notice problem" }, text);
export const percent = (share) => `${Math.round(100 * share)}%`;

/** Looks up a tab's parts and controls by name. */
export const finder = (root) => (name) => root.querySelector(`[data-part="${name}"], [name="${name}"]`);

export function say(line, text, problem = false) {
  line.textContent = text;
  line.classList.toggle("problem", problem);
}

export function showWaits(line) {
  let shown = "";
  waiting.addEventListener("wait", ({ detail }) => {
    if (detail || line.textContent === shown) say(line, (shown = detail));
  });
}

/** Keeps the choice if it is still on offer. Options are [value, text] pairs. */
export function offer(select, options) {
  const chosen = select.value;
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  if (options.some(([value]) => value === chosen)) select.value = chosen;
}

let groups = 0;

/** Fills a fieldset with the models, and returns a function that gives the chosen ones. */
export function modelChoice(fieldset, type, onchange) {
  const name = `model-${groups++}`;
  const inputs = setup.models.map((model, n) => {
    const checked = n === 0 || type === "checkbox";
    const input = element("input", { type, name, value: model.name, checked, onchange });
    fieldset.append(element("label", {}, input, model.title));
    return input;
  });
  return () => setup.models.filter((_, n) => inputs[n].checked);
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const openTab = (id) => document.getElementById(`${id}-button`).click();
