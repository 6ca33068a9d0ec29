// Shares from 0 to 100% over days, as a small SVG line chart.

import { element, percent } from "./dom.js";

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [240, 44, 16, 12, 40];

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** `series` maps each line's name to one value a day. */
export function plot(days, series, width) {
  const [first, last] = [days[0], days.at(-1)];
  const x = (day) => LEFT + (width - LEFT - RIGHT) * (last > first ? (day - first) / (last - first) : 0.5);
  const y = (share) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - share);
  const text = (words, across, down, anchor = "middle") => shape("text", { x: across, y: down, "text-anchor": anchor }, words);
  const chart = shape("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": "The figures above, over days" });
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    chart.append(shape("path", { class: "grid", d: `M${LEFT} ${y(share)}H${width - RIGHT}` }));
    chart.append(text(percent(share), LEFT - 6, y(share) + 4, "end"));
  }
  let labelled = -Infinity;
  for (const day of days) {
    if (x(day) - labelled > 24) chart.append(text(day, (labelled = x(day)), HEIGHT - 22));
  }
  chart.append(text("Day", (LEFT + width - RIGHT) / 2, HEIGHT - 4));
  const legend = Object.entries(series).map(([name, values], n) => {
    const points = values.map((value, at) => [x(days[at]), y(value)]);
    const dots = points.map(([cx, cy], at) => shape("circle", { cx, cy, r: 4 }, shape("title", {}, `${name}: ${percent(values[at])}`)));
    chart.append(shape("g", { class: `series-${n}` }, shape("polyline", { points: points.join(" ") }), ...dots));
    return element("span", { className: `line series-${n}` }, name);
  });
  return [element("div", { className: "controls" }, ...legend), chart];
}
