// The worklist's rows, kept in order of urgency, and the same as CSV.

import { element, percent } from "./dom.js";
import { tone } from "./reading.js";

const CLASSES = ["normal", "pneumonia", "covid", "non-covid"];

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

  constructor(table, onopen) {
    Object.assign(this, { table, onopen });
  }

  add(row) {
    const { name, reading, film } = row;
    const cell = (text, properties) => element("td", properties, text);
    row.line = reading
      ? element(
          "tr",
          { className: "opens", onclick: () => this.onopen(row) },
          cell(element("button", { className: "link" }, name)),
          cell(reading.headline, { className: tone(reading) }),
          cell(reading.percents[reading.label]),
          cell(reading.abnormalPercent),
          cell(percent(film.extent.both)),
        )
      : element("tr", {}, cell(name), cell(row.reason, { colSpan: 4, className: "unread" }));
    const place = this.rows.findLastIndex((other) => urgency(other) >= urgency(row)) + 1;
    this.table.tBodies[0].insertBefore(row.line, this.rows[place]?.line ?? null);
    this.rows.splice(place, 0, row);
    this.table.hidden = false;
  }

  /** Empties the table, and gives back its rows. */
  take() {
    this.table.tBodies[0].replaceChildren();
    this.table.hidden = true;
    return this.rows.splice(0);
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
