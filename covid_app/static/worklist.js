// The Worklist tab. Films go up a few at a time, so memory does not grow with the list.

import { current, open } from "./current.js";
import { download, finder, modelChoice, openTab, say, showWaits } from "./dom.js";
import { acceptFiles, isZip } from "./drop.js";
import { Film } from "./film.js";
import { ask, modelQuery, setup, tell } from "./server.js";
import { Table } from "./worklist-table.js";

const AT_ONCE = 4;
const REDRAW_MS = 500;
const TOO_MANY = `A worklist takes at most ${setup.limits.files.toLocaleString("en")} files.`;

export function mount(root) {
  const find = finder(root);
  const table = new Table(root.querySelector("table"), find("page"), ({ name, film, model }) => {
    open(name, film);
    current.dispatchEvent(new CustomEvent("model", { detail: model }));
    openTab("read");
    scrollTo(0, 0);
  });
  const chosen = modelChoice(find("models"), "radio", readAgain);
  let work = Promise.resolve(); // batches run in turn, since the server holds one zip at a time
  let batch = { cancelled: false };
  let pending = 0;
  let due = null;

  function showProgress() {
    clearTimeout(due);
    due = null;
    const [done, progress] = [table.rows.length, root.querySelector("progress")];
    const unread = pending ? 0 : table.rows.filter((row) => !row.reading).length;
    table.draw();
    Object.assign(progress, { hidden: !pending, max: done + pending || 1, value: done });
    find("count").textContent = pending ? `${done} of ${done + pending}` : done ? `${done - unread} read, ${unread} not read` : "";
    find("cancel").disabled = !pending;
    find("export").disabled = find("clear").disabled = find("models").disabled = pending > 0;
    if (!done) find("export").disabled = find("clear").disabled = true;
  }

  function finish(row, outcome) {
    pending--;
    table.add(Object.assign(row, { reading: null }, outcome));
    // Painting after every film would take a core's share from the reading.
    if (pending) due ??= setTimeout(showProgress, REDRAW_MS);
    else showProgress();
  }

  async function readOne(row, own) {
    if (own.cancelled) return finish(row, { status: "cancelled", reason: "Cancelled before it was read." });
    try {
      const model = chosen()[0].name;
      row.film ??= (await row.open([model])).hold(table);
      finish(row, { status: "ok", model, reading: await row.film.verdict(model) });
    } catch (error) {
      finish(row, { status: error.status ?? "error", reason: error.message });
    }
  }

  async function readAll(rows, own) {
    const left = rows.values();
    const reader = async () => {
      for (const row of left) await readOne(row, own);
    };
    await Promise.all(Array.from({ length: AT_ONCE }, reader));
  }

  async function readZip(zip, own) {
    if (own.cancelled) return readOne(zip, own);
    try {
      if (zip.file.size > setup.limits.zipBytes) {
        throw new Error(`The zip is too large: the limit is ${setup.limits.zipBytes / 1e9} GB.`);
      }
      const { names } = await ask("POST", "zip", zip.file);
      if (table.rows.length + pending - 1 + names.length > setup.limits.files) throw new Error(TOO_MANY);
      pending += names.length - 1;
      const member = (name, n) => ({
        name: `${zip.name}/${name}`,
        open: (models) => Film.open(name, `zip/${n}?${modelQuery(models)}`),
      });
      await readAll(names.map(member), own);
    } catch (error) {
      finish(zip, { status: "error", reason: error.message });
    }
    await tell("DELETE", "zip");
  }

  function enqueue(count, job) {
    const own = batch;
    pending += count;
    showProgress();
    work = work.then(() => job(own));
  }

  function add(files) {
    const fits = table.rows.length + pending + files.length <= setup.limits.files;
    say(find("status"), !fits ? `${TOO_MANY} None was added.` : files.length ? "" : "The folder holds no files.", true);
    if (!fits) return;
    enqueue(files.length, async (own) => {
      const zipped = await Promise.all(files.map(({ file }) => isZip(file)));
      const rows = files.filter((_, n) => !zipped[n]).map((file) => ({ name: file.name, open: (models) => Film.upload(file, models) }));
      await readAll(rows, own);
      for (const zip of files.filter((_, n) => zipped[n])) await readZip(zip, own);
    });
  }

  function readAgain() {
    const rows = table.take();
    const held = rows.filter((row) => row.film);
    for (const row of rows) if (!row.film) table.add(row);
    enqueue(held.length, (own) => readAll(held, own));
  }

  acceptFiles(root, add);
  current.addEventListener("many", ({ detail }) => add(detail));
  showWaits(find("status"));
  find("choose-folder").onclick = () => find("folder").click();
  find("cancel").onclick = () => {
    batch.cancelled = true;
    batch = { cancelled: false };
  };
  find("export").onclick = () => download(table.csv(), "worklist.csv");
  find("clear").onclick = () => {
    for (const { film } of table.take()) film?.release(table);
    say(find("status"), "");
    showProgress();
  };
  showProgress();
  root.dataset.ready = true;
}
