// The one open film, which Read and Compare both show, and the picker that opens it.

import { element, finder, offer, openTab, say, showWaits } from "./dom.js";
import { acceptFiles, isZip } from "./drop.js";
import { Film } from "./film.js";
import { setup } from "./server.js";

const LOCAL_PREVIEW_BYTES = 20e6;

export const current = Object.assign(new EventTarget(), { name: "", film: null, local: null, error: "" });
let openings = 0;

function change(state) {
  Object.assign(current, state).dispatchEvent(new Event("change"));
}

/** `opening` is a film or the promise of one. `file` is shown meanwhile, if the browser can. */
export async function open(name, opening, file) {
  const turn = ++openings;
  const latest = () => turn === openings;
  current.film?.release(current);
  change({ name, film: null, local: null, error: "" });
  if (file?.size < LOCAL_PREVIEW_BYTES) {
    createImageBitmap(file).then((local) => latest() && !current.film && change({ local }), () => {});
  }
  try {
    const film = await opening;
    if (latest()) change({ film: film.hold(current) });
    else if (film !== current.film) film.release(current);
  } catch (error) {
    if (latest()) change({ error: error.message });
  }
}

function statusText() {
  const { name, film, error } = current;
  if (error) return `${name}: ${error}`;
  return film ? [`${name}, ${film.width} × ${film.height} pixels.`, ...film.corrections].join(" ") : `Opening ${name}…`;
}

export function mountPicker(root) {
  const find = finder(root);
  showWaits(find("status"));
  current.addEventListener("change", () => say(find("status"), statusText(), Boolean(current.error)));
  acceptFiles(root, async (files) => {
    if (files.length === 1 && !(await isZip(files[0].file))) {
      open(files[0].name, Film.upload(files[0]), files[0].file);
    } else {
      openTab("worklist");
      current.dispatchEvent(new CustomEvent("many", { detail: files }));
    }
  });

  const openExample = (n) => open(setup.examples[n], Film.open(setup.examples[n], `examples/${n}`));
  find("example").onclick = () => openExample(0);
  const list = find("examples");
  offer(list, setup.examples.map((name, n) => (n ? [n, name] : ["", "More examples…"])));
  list.hidden = setup.examples.length === 1;
  list.onchange = () => list.value && openExample(list.value);
  find("samples").onclick = () => loadSamples(root.querySelector(".samples"));
}

const samples = new Map();

function loadSamples(list) {
  const lines = setup.samples.map(({ label, credit }, n) => {
    const name = `Sample ${n + 1}: ${setup.classNames[label] ?? label}`;
    const line = element("li", {}, `${name}. Downloading…`);
    if (!samples.has(n)) samples.set(n, Film.open(name, `samples/${n}`));
    samples.get(n).then(
      (film) => {
        film.hold(samples);
        const button = element("button", { onclick: () => open(name, film) }, name);
        line.replaceChildren(button, ` ${credit}`);
      },
      (error) => {
        samples.delete(n);
        line.replaceChildren(`${name} was not loaded. ${error.message}`);
      },
    );
    return line;
  });
  list.replaceChildren(...lines);
}
