// Files from a drop or a file dialog, as {name, file}. Folders are walked.

import { setup } from "./server.js";

const CLUTTER = /(^|\/)(\.[^/]*|__macosx|thumbs\.db|desktop\.ini|dicomdir)(\/|$)/i;

// A drop that misses must not make the browser leave the page, and so end the visit.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}

async function walk(entry, found) {
  const name = entry.fullPath.slice(1);
  if (CLUTTER.test(name) || found.length > setup.limits.files) return;
  if (entry.isFile) {
    found.push({ name, file: await new Promise((done) => entry.file(done, () => done(null))) });
    return;
  }
  const reader = entry.createReader();
  const next = () => new Promise((done) => reader.readEntries(done, () => done(null)));
  for (let batch; (batch = await next())?.length; ) {
    for (const child of batch) await walk(child, found);
  }
}

export function acceptFiles(root, take) {
  const hand = (files) => take(files.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })));
  for (const input of root.querySelectorAll("input[type=file]")) {
    input.onchange = () => {
      const files = [...input.files].map((file) => ({ name: file.webkitRelativePath || file.name, file }));
      input.value = "";
      if (files.length) hand(files.filter(({ name }) => !input.webkitdirectory || !CLUTTER.test(name)));
    };
  }
  root.ondragover = () => root.classList.add("dragging");
  root.ondragleave = () => root.classList.remove("dragging");
  root.ondrop = async ({ dataTransfer }) => {
    root.classList.remove("dragging");
    const items = [...dataTransfer.items].filter((item) => item.kind === "file");
    const found = [];
    for (const [entry, file] of items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()])) {
      if (entry?.isDirectory) await walk(entry, found);
      else found.push({ name: file.name, file });
    }
    if (items.length) hand(found);
  };
}

export async function isZip(file) {
  const start = await file?.slice(0, 4).text().catch(() => "");
  return start === "PK\x03\x04" || start === "PK\x05\x06";
}
