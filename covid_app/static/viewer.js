// The one viewer. It draws the film, the raw heat map and the outlines itself.

import { element } from "./dom.js";
import { setup } from "./server.js";
import { clamp } from "./view.js";

const OUTLINES = { lungs: "#5eead4", opacities: "#fde047" };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HELP = "Wheel or + and − zoom, drag or arrow keys pan, 0 resets, Shift-drag sets window and level.";

const pictures = new WeakMap(); // by View: the panels of one tab share a decoded picture

function sharedPicture(view, film, size) {
  if (pictures.get(view)?.film !== film) pictures.set(view, { film });
  return (pictures.get(view)[size] ??= film.picture(size));
}

function coloured({ heat, side }) {
  const image = new ImageData(side, side);
  [...atob(heat)].forEach((level, at) => {
    const start = 4 * level.charCodeAt(0);
    image.data.set(setup.colours.slice(start, start + 4), 4 * at);
  });
  const layer = element("canvas", { width: side, height: side });
  layer.getContext("2d").putImageData(image, 0, 0);
  return layer;
}

export class Viewer {
  #pointers = new Map();
  #due = false;

  constructor(view, label) {
    this.view = view;
    this.canvas = element("canvas", { tabIndex: 0, role: "img", ariaLabel: `${label}. ${HELP}`, title: HELP });
    this.caption = element("figcaption");
    this.element = element("figure", { className: "viewer" }, this.canvas, this.caption);
    this.removed = new AbortController();
    view.addEventListener("change", () => this.#redraw(), { signal: this.removed.signal });
    new ResizeObserver(() => this.#redraw()).observe(this.canvas);
    this.#listen();
  }

  /** `standIn` is a picture to show until the film's own arrives. */
  showFilm(film, standIn = null) {
    if (film && film === this.film) return;
    Object.assign(this, { film, picture: standIn, size: null });
    this.showMap(null);
    if (film) this.#load("preview");
  }

  showMap(map, caption = "") {
    Object.assign(this, { map, layer: map && coloured(map) });
    this.caption.textContent = caption;
    this.#redraw();
  }

  async #load(size) {
    const { film } = this;
    this.wanted = size;
    try {
      const picture = await sharedPicture(this.view, film, size);
      if (film !== this.film) return;
      Object.assign(this, { picture, size });
      this.#redraw();
    } catch (error) {
      pictures.delete(this.view);
      if (film === this.film) this.caption.textContent = error.message;
    }
  }

  #redraw() {
    if (this.#due) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      this.#draw();
    });
  }

  /** Where the film lies on the canvas, in CSS pixels. */
  #frame() {
    const { canvas, picture, view } = this;
    const scale = view.zoom * Math.min(canvas.clientWidth / picture.width, canvas.clientHeight / picture.height);
    const [width, height] = [picture.width * scale, picture.height * scale];
    const [left, top] = [canvas.clientWidth / 2 - view.x * width, canvas.clientHeight / 2 - view.y * height];
    return { left, top, width, height };
  }

  #draw() {
    const { canvas, picture, view, film } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    canvas.classList.toggle("zoomed", view.zoom > 1);
    // A stand-in may not be upright, so nothing is drawn over it.
    const heated = Boolean(this.size && this.layer && view.overlay);
    Object.assign(canvas.dataset, { picture: this.size ?? (picture ? "local" : ""), overlay: heated });
    if (!picture || !canvas.width || !canvas.height) return;
    const { left, top, width, height } = this.#frame();
    const at = (x, y) => [left + x * width, top + y * height];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.imageSmoothingQuality = "high";
    pen.drawImage(picture, left, top, width, height);
    this.#applyWindow(pen);
    if (!this.size) return;
    if (heated) {
      const [x0, y0, x1, y1] = this.map.box;
      pen.globalAlpha = view.opacity;
      pen.drawImage(this.layer, ...at(x0, y0), (x1 - x0) * width, (y1 - y0) * height);
    }
    Object.assign(pen, { globalAlpha: 0.75, lineWidth: 1.25, lineJoin: "round" });
    for (const [name, colour] of Object.entries(OUTLINES)) {
      if (!view[name] || !view.overlay || this.plain) continue;
      pen.strokeStyle = colour;
      for (const line of film[name]) {
        pen.beginPath();
        for (const point of line) pen.lineTo(...at(...point));
        pen.closePath();
        pen.stroke();
      }
    }
    const stretched = width * devicePixelRatio > picture.width;
    if (stretched && picture.width < film.width && this.wanted !== "full") this.#load("full");
  }

  #applyWindow(pen) {
    const { window, level, invert } = this.view;
    if (window === 1 && level === 0.5 && !invert) return;
    const shades = Uint8ClampedArray.from({ length: 256 }, (_, shade) => {
      const shown = 0.5 + (shade / 255 - level) / window;
      return 255 * (invert ? 1 - shown : shown);
    });
    const image = pen.getImageData(0, 0, this.canvas.width, this.canvas.height);
    const { data } = image;
    for (let at = 0; at < data.length; at += 4) data[at] = data[at + 1] = data[at + 2] = shades[data[at]];
    pen.putImageData(image, 0, 0);
  }

  #listen() {
    const { canvas, view } = this;
    const zoomOrScroll = (event) => {
      if (!this.picture || !event.deltaY || (event.deltaY > 0 && view.zoom === 1)) return;
      event.preventDefault();
      const { left, top, width, height } = this.#frame();
      const factor = Math.exp(clamp(-event.deltaY, -100, 100) / 400);
      view.zoomBy(factor, (event.offsetX - left) / width, (event.offsetY - top) / height);
    };
    canvas.addEventListener("wheel", zoomOrScroll, { passive: false });
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, event);
    };
    canvas.onlostpointercapture = (event) => this.#pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => this.#drag(event);
    canvas.ondblclick = () => view.reset();
    canvas.onkeydown = (event) => {
      const [arrow, step] = [ARROWS[event.key], 0.1 / view.zoom];
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (arrow && view.zoom > 1) view.set({ x: view.x + arrow[0] * step, y: view.y + arrow[1] * step });
      else if (event.key === "+" || event.key === "=") view.zoomBy(1.5);
      else if (event.key === "-") view.zoomBy(1 / 1.5);
      else if (event.key === "0") view.reset();
      else return;
      event.preventDefault();
    };
  }

  #drag(event) {
    const { view } = this;
    const last = this.#pointers.get(event.pointerId);
    if (!last || !this.picture) return;
    this.#pointers.set(event.pointerId, event);
    const [across, down] = [event.x - last.x, event.y - last.y];
    const other = [...this.#pointers.values()].find((pointer) => pointer !== event);
    if (other) {
      const span = (pointer) => Math.hypot(pointer.x - other.x, pointer.y - other.y) || 1;
      view.zoomBy(span(event) / span(last));
    } else if (event.shiftKey) {
      view.set({ window: clamp(view.window + across / 300, 0.05, 1.5), level: clamp(view.level + down / 300, 0, 1) });
    } else {
      const { width, height } = this.#frame();
      view.set({ x: view.x - across / width, y: view.y - down / height });
    }
  }
}
