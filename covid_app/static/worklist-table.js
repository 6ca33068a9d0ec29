// The worklist's rows, kept in order of urgency, and the same as CSV.

import { element, percent } from "./dom.js";
import { tone } from "./reading.js";

const CLASSES = ["normal", "pneumonia", "covid", "non-covid"];
const PAGE_ROWS = 500;

function urgency({ reading, status }) {
  if (!reading) return status === "cancelled" ? -2 : -1;
  const pattern = reading.label === "covid" || reading.label === "pneumonia";
  return (pattern ? 4 : reading.uncertain ? 2 : 0) + reading.abnormal;
}

/** A spreadsheet runs a cell that starts like a formula, so such text gets a leading quote. */
function csvCell(value = "") {
  if (typeof value !== "string") return value;
  return `"${(/^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

export class Table {
  rows = [];

  constructor(table, pages, onopen) {
    Object.assign(this, { table, pages, onopen });
    pages.onchange = () => this.draw();
  }

  add(row) {
    Object.assign(row, { urgency: urgency(row), line: null });
    this.rows.splice(this.rows.findLastIndex((other) => other.urgency >= row.urgency) + 1, 0, row);
  }

  /** One page at a time, since a browser lays out all of a table after each change. */
  draw() {
    const { rows, pages, table } = this;
    const count = Math.ceil(rows.length / PAGE_ROWS);
    pages.length = Math.min(pages.length, count);
    for (let n = pages.length; n < count; n++) pages.add(new Option(`Page ${n + 1}`));
    pages.hidden = count < 2;
    table.hidden = !count;
    const first = Math.max(0, pages.selectedIndex) * PAGE_ROWS;
    const lines = new Set(rows.slice(first, first + PAGE_ROWS).map((row) => (row.line ??= this.#line(row))));
    // Lines that stay are not moved, so that they keep the focus.
    const body = table.tBodies[0];
    for (const line of [...body.rows]) if (!lines.has(line)) line.remove();
    let next = body.firstElementChild;
    for (const line of lines) {
      if (line === next) next = line.nextElementSibling;
      else body.insertBefore(line, next);
    }
  }

  #line(row) {
    const { name, reading, film } = row;
    const cell = (text, properties) => element("td", properties, text);
    if (!reading) return element("tr", {}, cell(name), cell(row.reason, { colSpan: 4, className: "unread" }));
    return element(
      "tr",
      { className: "opens", onclick: () => this.onopen(row) },
      cell(element("button", { className: "link" }, name)),
      cell(reading.headline, { className: tone(reading) }),
      cell(reading.percents[reading.label]),
      cell(reading.abnormalPercent),
      cell(percent(film.extent.both)),
    );
  }

  /** Empties the table, and gives back its rows. */
  take() {
    const rows = this.rows.splice(0);
    this.draw();
    return rows;
  }

  csv() {
    const classes = CLASSES.filter((name) => this.rows.some(({ reading }) => name in (reading?.probabilities ?? {})));
    const head = ["file", "status", "reason", "model", "label", "uncertain", "abnormal", ...classes, "extent_right", "extent_left"];
    const lines = this.rows.map(({ name, status, reason, model, reading, film }) => {
      if (!reading) return [name, status, reason];
      const shares = [film.extent.right, film.extent.left].map((share) => Number(share.toFixed(3)));
      const probabilities = classes.map((label) => reading.probabilities[label]);
      return [name, status, "", model, reading.label, reading.uncertain, reading.abnormal, ...probabilities, ...shares];
    });
    const text = [head, ...lines].map((line) => `${head.map((_, n) => csvCell(line[n])).join(",")}\r\n`);
    return new Blob(["\ufeff", ...text], { type: "text/csv" }); // the mark tells Excel that it is UTF-8
  }
}
