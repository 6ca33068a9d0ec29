// Which map a viewer shows, and the words that go with it.

import { offer, percent } from "./dom.js";
import { setup } from "./server.js";

const GRAD_CAM = "Grad-CAM";
const GUIDED = "Guided Grad-CAM";
const OWN = "own";

const ownMethods = (model) => [...Object.keys(model.attention), ...(model.guided ? [GUIDED] : [])];

/** Fills the class and method lists for these models. */
export function offerMaps(find, models) {
  const classes = [...new Set(models.flatMap((model) => model.classes))];
  offer(find("target"), [["", "The predicted class"], ...classes.map((name) => [name, setup.classNames[name]])]);
  const methods = new Map([[GRAD_CAM, GRAD_CAM]]);
  if (models.length > 1) methods.set(OWN, "Each network's own attention");
  for (const model of models) {
    for (const name of ownMethods(model)) methods.set(name, models.length > 1 ? `${name} (${model.title})` : name);
  }
  offer(find("method"), [...methods]);
}

/** The map for the two lists' choice. A model that lacks the method shows its Grad-CAM. */
export async function chosenMap(find, film, model, reading) {
  const [wanted, asked] = [find("target").value, find("method").value];
  const own = ownMethods(model);
  const method = (asked === OWN ? own[0] : own.find((name) => name === asked)) ?? GRAD_CAM;
  if (method in model.attention) {
    return { map: reading.maps[method], caption: method, note: model.attention[method] };
  }
  const target = wanted || reading.label;
  const className = setup.classNames[target];
  if (!model.classes.includes(target)) return { map: null, caption: `This model has no class “${className}”`, note: "" };
  const map = method === GUIDED ? await film.guided(model.name, target) : reading.maps[target];
  const inLungs = map.evidence ? ` ${percent(map.inLungs)} of the heat lies in the lungs.` : "";
  const caption = `${method}: ${map.evidence ? "" : "no "}evidence for “${className}”`;
  return { map, caption, note: setup.notes[method] + inLungs };
}
