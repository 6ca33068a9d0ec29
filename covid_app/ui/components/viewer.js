// Draws films, raw heat maps and outlines. All panels share one zoom, window and opacity.

const find = cxr.mount(element.querySelector(".host"), settings.markup);
const MAX_ZOOM = 24;
const WHOLE = { zoom: 1, x: 0.5, y: 0.5, window: 1, level: 0.5, invert: false };
const SWITCHES = ["overlay", "invert", "lungs", "opacities"];
const SLIDERS = ["opacity", "window", "level"];
const OUTLINES = { lungs: "#5eead4", opacities: "#fde047" };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HELP = "Click the film, then the wheel or + and − zoom. Drag or arrow keys pan, 0 resets, Shift-drag sets window and level.";
const colours = Uint8ClampedArray.from(atob(settings.colours), (c) => c.charCodeAt(0));
const view = { ...WHOLE, opacity: 0.6, overlay: true, lungs: true, opacities: false };
const panels = [];

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const make = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children); // strings become text, never markup
  return made;
};

function set(changes) {
  Object.assign(view, changes);
  const reach = 0.5 / view.zoom;
  [view.x, view.y] = [clamp(view.x, reach, 1 - reach), clamp(view.y, reach, 1 - reach)];
  for (const name of SWITCHES) find(name).checked = view[name];
  for (const name of SLIDERS) find(name).value = view[name];
  for (const panel of panels) panel.redraw();
}

/** The point (x, y), in shares of the film, stays where it is. */
function zoomBy(factor, x = view.x, y = view.y) {
  const zoom = clamp(view.zoom * factor, 1, MAX_ZOOM);
  set({ zoom, x: x + ((view.x - x) * view.zoom) / zoom, y: y + ((view.y - y) * view.zoom) / zoom });
}

function coloured({ heat, side }) {
  const image = new ImageData(side, side);
  [...atob(heat)].forEach((level, at) => image.data.set(colours.subarray(4 * level.charCodeAt(0), 4 * level.charCodeAt(0) + 4), 4 * at));
  const layer = make("canvas", { width: side, height: side });
  layer.getContext("2d").putImageData(image, 0, 0);
  return layer;
}

class Panel {
  pointers = new Map();

  constructor() {
    this.canvas = make("canvas", { tabIndex: 0, role: "img", title: HELP });
    [this.title, this.caption] = [make("h3"), make("figcaption")];
    find("panels").append((this.figure = make("figure", {}, this.title, this.canvas, this.caption)));
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
    this.listen();
  }

  show(shown) {
    const other = shown.film.id !== this.shown?.film.id;
    Object.assign(this, { shown, layer: shown.map && coloured(shown.map) });
    this.title.replaceChildren(...(shown.title ? [shown.title, make("span", { className: shown.tone }, shown.verdict)] : []));
    this.canvas.ariaLabel = `${shown.title || "The film"}. ${HELP}`;
    if (other) [this.picture, this.size] = [null, null];
    if (other) this.load("preview");
    this.redraw();
  }

  async load(size) {
    const { id } = this.shown.film;
    for (this.wanted = size; id === this.shown.film.id && this.figure.isConnected; await cxr.pause(1500)) {
      const picture = await cxr.picture(id, size).catch(() => null);
      if (id !== this.shown.film.id) return;
      Object.assign(this, picture && { picture, size }, { failed: !picture });
      this.redraw();
      if (picture) return;
    }
  }

  redraw() {
    this.due ??= requestAnimationFrame(() => {
      this.due = null;
      this.draw();
    });
  }

  /** Where the film lies on the canvas, in CSS pixels. */
  frame() {
    const { canvas, picture } = this;
    const scale = view.zoom * Math.min(canvas.clientWidth / picture.width, canvas.clientHeight / picture.height);
    const [width, height] = [picture.width * scale, picture.height * scale];
    return { left: canvas.clientWidth / 2 - view.x * width, top: canvas.clientHeight / 2 - view.y * height, width, height };
  }

  place({ offsetX, offsetY }) {
    const { left, top, width, height } = this.frame();
    return [(offsetX - left) / width, (offsetY - top) / height];
  }

  draw() {
    const { canvas, picture, shown } = this;
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
    canvas.classList.toggle("zoomed", view.zoom > 1);
    const heated = Boolean(picture && this.layer && view.overlay);
    Object.assign(canvas.dataset, { film: shown.film.name, picture: this.size ?? "", overlay: heated });
    this.caption.title = this.caption.textContent = this.failed ? "The picture did not arrive. Trying again…" : view.overlay || !this.layer ? shown.caption : "The overlay is off.";
    if (!picture || !canvas.width || !canvas.height) return;
    const { left, top, width, height } = this.frame();
    const at = (x, y) => [left + x * width, top + y * height];
    const pen = canvas.getContext("2d");
    const trace = (strokeStyle, lines) => {
      for (const line of lines ?? []) {
        Object.assign(pen, { strokeStyle }).beginPath();
        for (const point of line) pen.lineTo(...at(...point));
        pen.closePath();
        pen.stroke();
      }
    };
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.imageSmoothingQuality = "high";
    pen.drawImage(picture, left, top, width, height);
    this.applyWindow(pen);
    if (heated) {
      const [x0, y0, x1, y1] = shown.map.box;
      pen.globalAlpha = view.opacity;
      pen.drawImage(this.layer, ...at(x0, y0), (x1 - x0) * width, (y1 - y0) * height);
    }
    Object.assign(pen, { globalAlpha: 0.75, lineWidth: 1.25, lineJoin: "round" });
    for (const [name, colour] of Object.entries(OUTLINES)) if (view[name] && view.overlay) trace(colour, shown.film[name]);
    Object.assign(pen, { globalAlpha: 1, lineWidth: 2.5 });
    for (const [colour, lines] of Object.entries(shown.marks)) trace(colour, lines);
    if (width * devicePixelRatio > picture.width && picture.width < shown.film.width && this.wanted !== "full") this.load("full");
  }

  applyWindow(pen) {
    const { window, level, invert } = view;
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

  listen() {
    const { canvas } = this;
    const zoomOrScroll = (event) => {
      // Scrolling the page past the film must not zoom it. A trackpad's pinch comes with Ctrl.
      const meant = event.ctrlKey || canvas.matches(":focus");
      if (!this.picture || !meant || !event.deltaY || (event.deltaY > 0 && view.zoom === 1)) return;
      event.preventDefault();
      zoomBy(Math.exp(clamp(-event.deltaY, -100, 100) / 400), ...this.place(event));
    };
    canvas.addEventListener("wheel", zoomOrScroll, { passive: false });
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, (this.pressed = event));
    };
    canvas.onlostpointercapture = (event) => this.pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => this.drag(event);
    canvas.onclick = (event) => {
      const still = Math.hypot(event.x - this.pressed.x, event.y - this.pressed.y) < 6;
      if (settings.points && this.picture && still) trigger("point", { at: this.place(event) });
    };
    canvas.ondblclick = () => set(WHOLE);
    canvas.onkeydown = (event) => {
      const [arrow, step] = [ARROWS[event.key], 0.1 / view.zoom];
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (arrow && view.zoom > 1) set({ x: view.x + arrow[0] * step, y: view.y + arrow[1] * step });
      else if (event.key === "+" || event.key === "=") zoomBy(1.5);
      else if (event.key === "-") zoomBy(1 / 1.5);
      else if (event.key === "0") set(WHOLE);
      else return;
      event.preventDefault();
    };
  }

  drag(event) {
    const last = this.pointers.get(event.pointerId);
    if (!last || !this.picture) return;
    this.pointers.set(event.pointerId, event);
    const [across, down] = [event.x - last.x, event.y - last.y];
    const other = [...this.pointers.values()].find((pointer) => pointer !== event);
    if (other) {
      const span = (pointer) => Math.hypot(pointer.x - other.x, pointer.y - other.y) || 1;
      zoomBy(span(event) / span(last));
    } else if (event.shiftKey) {
      set({ window: clamp(view.window + across / 300, 0.05, 1.5), level: clamp(view.level + down / 300, 0, 1) });
    } else {
      const { width, height } = this.frame();
      set({ x: view.x - across / width, y: view.y - down / height });
    }
  }
}

function show() {
  const shown = JSON.parse(props.value || "[]");
  if (shown[0]?.film.id !== panels[0]?.shown.film.id) set(WHOLE);
  for (const panel of panels.splice(shown.length)) panel.figure.remove();
  shown.forEach((one, n) => (panels[n] ??= new Panel()).show(one));
  find("panels").style.setProperty("--columns", Math.min(shown.length, 5) || 1);
  find("invitation").hidden = shown.length > 0 || settings.points;
  find("tools").hidden = !shown.length;
}

/** The panels as they are on the screen, side by side, each with its words under it. */
function savePicture() {
  const [{ width, height }, line] = [panels[0].canvas, 16 * devicePixelRatio];
  const sheet = make("canvas", { width: width * panels.length, height: height + 2.8 * line });
  const pen = sheet.getContext("2d");
  pen.fillRect(0, 0, sheet.width, sheet.height);
  Object.assign(pen, { fillStyle: "white", font: `${0.8 * line}px system-ui, sans-serif` });
  panels.forEach(({ canvas, caption, shown }, n) => {
    pen.drawImage(canvas, n * width, 0);
    const words = [[shown.title || shown.reader, shown.verdict].filter(Boolean).join(": "), caption.textContent];
    words.forEach((text, row) => pen.fillText(text, n * width + 4, height + (row + 1.1) * line, width - 8));
  });
  sheet.toBlob((blob) => cxr.save(blob, `${panels[0].shown.film.stem}.overlay.png`));
}

for (const name of SWITCHES) find(name).oninput = ({ target }) => set({ [name]: target.checked });
for (const name of SLIDERS) find(name).oninput = ({ target }) => set({ [name]: target.valueAsNumber });
find("in").onclick = () => zoomBy(1.5);
find("out").onclick = () => zoomBy(1 / 1.5);
find("reset").onclick = () => set(WHOLE);
find("save").onclick = savePicture;
find("invitation").onclick = () => cxr.choose();
find("key").getContext("2d").putImageData(new ImageData(colours, 256), 0, 0);
addEventListener("keydown", (event) => {
  const name = { o: "overlay", i: "invert" }[event.key?.toLowerCase()];
  if (name && element.offsetParent && !cxr.isTyping(event)) set({ [name]: !view[name] });
});
watch("value", show);
set({});
show();
