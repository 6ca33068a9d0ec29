// How films are looked at: zoom, window, overlay. Viewers that share a View move together.

import { finder } from "./dom.js";
import { setup } from "./server.js";

const MAX_ZOOM = 24;
const WHOLE = { zoom: 1, x: 0.5, y: 0.5, window: 1, level: 0.5, invert: false };
const SWITCHES = ["overlay", "invert", "lungs", "opacities"];
const SLIDERS = ["opacity", "window", "level"];
const KEYS = { o: "overlay", i: "invert" };

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class View extends EventTarget {
  constructor(root) {
    super();
    Object.assign(this, WHOLE, { opacity: 0.6, overlay: true, lungs: true, opacities: false });
    const find = (this.find = finder(root));
    for (const name of SWITCHES) find(name).oninput = ({ target }) => this.set({ [name]: target.checked });
    for (const name of SLIDERS) find(name).oninput = ({ target }) => this.set({ [name]: target.valueAsNumber });
    find("in").onclick = () => this.zoomBy(1.5);
    find("out").onclick = () => this.zoomBy(1 / 1.5);
    find("reset").onclick = () => this.reset();
    addEventListener("keydown", (event) => {
      const name = KEYS[event.key?.toLowerCase()];
      const typing = event.target.matches("textarea, select, input[type=number], input[type=text]");
      if (name && root.offsetParent && !typing && !(event.ctrlKey || event.metaKey || event.altKey)) {
        this.set({ [name]: !this[name] });
      }
    });
    const key = new ImageData(Uint8ClampedArray.from(setup.colours), 256);
    root.querySelector(".key canvas").getContext("2d").putImageData(key, 0, 0);
    this.set({});
  }

  set(changes) {
    Object.assign(this, changes);
    const reach = 0.5 / this.zoom;
    this.x = clamp(this.x, reach, 1 - reach);
    this.y = clamp(this.y, reach, 1 - reach);
    for (const name of SWITCHES) this.find(name).checked = this[name];
    for (const name of SLIDERS) this.find(name).value = this[name];
    this.dispatchEvent(new Event("change"));
  }

  /** The point (x, y), in shares of the film, stays where it is. */
  zoomBy(factor, x = this.x, y = this.y) {
    const zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
    const kept = this.zoom / zoom;
    this.set({ zoom, x: x + (this.x - x) * kept, y: y + (this.y - y) * kept });
  }

  reset() {
    this.set(WHOLE);
  }
}
