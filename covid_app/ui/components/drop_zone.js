// Takes files from a drop, a paste or a dialog, and sends them up a few at a time. It also waits
// for word that the session has changed, and then triggers the event of the tab that is open.

const find = cxr.mount(element.querySelector(".host"), settings.markup);
const { limits } = settings;
const junk = new RegExp(settings.junk, "i");
const AT_ONCE = 4;
const RETRY_MS = 1500;
const OFFLINE = "The server cannot be reached. Nothing is lost: the page goes on when it is back.";

let news = { version: -1 }; // the server's last word on the session
let drops = []; // all that was dropped, to send again if the server restarts
let [unsent, sending, offline, ownNotice] = [0, Promise.resolve(), false, ""];

function say(text = ownNotice) {
  ownNotice = text;
  find("notice").textContent = offline ? OFFLINE : ownNotice || news.notice || (unsent === 1 && !news.paused ? "Reading…" : "");
  find("notice").classList.toggle("problem", Boolean(offline || ownNotice || news.notice));
}

/** Goes on trying for as long as the failure is the connection's, or the server asks to wait. */
async function persist(attempt) {
  for (;;) {
    try {
      const reply = await attempt();
      if (offline) {
        [offline, news.version] = [false, -1];
        say();
      }
      find("login").hidden = true;
      return reply;
    } catch (error) {
      if (error.status && ![401, 408, 409, 410, 503].includes(error.status)) throw error;
      if (error.status === 401) find("login").hidden = false;
      offline = !error.status;
      say();
      await cxr.pause(error.status === 409 ? 300 : RETRY_MS);
    }
  }
}

// After one failed event, Gradio stops and then reloads the page, which would lose the dropped
// files and whatever was typed meanwhile. So its events wait for the server too.
const plainFetch = fetch;
window.fetch = (address, options) =>
  !String(address).includes("/gradio_api/run/")
    ? plainFetch(address, options)
    : persist(async () => {
        const reply = await plainFetch(address, { ...options, signal: AbortSignal.timeout(180_000) });
        if (reply.status === 401 || reply.status > 501) throw Object.assign(new Error(), { status: reply.status === 401 && 401 });
        return reply;
      });

function hear(latest) {
  const known = news;
  if (latest.epoch === known.epoch && latest.version <= known.version) return;
  news = latest;
  if (known.epoch && latest.epoch !== known.epoch) {
    if (!drops.length && known.kept.length) say("The server has restarted. Drop the films again.");
    for (const drop of drops.splice(0)) send(drop.files, drop.tab);
  } else if (!unsent) {
    drops = drops.filter(({ tab }) => latest.kept.includes(tab === "timeline" ? tab : "worklist"));
  }
  say();
  trigger(settings.events[latest.tab]);
}

async function listen() {
  for (;;) {
    const reply = await persist(async () => (await cxr.request("GET", `cxr/session?since=${news.version}&unsent=${unsent}`)).json()).catch(() => cxr.pause(RETRY_MS));
    if (reply) hear(reply);
    if (reply?.download) {
      const file = await persist(() => cxr.request("GET", "cxr/download", { seconds: 600 })).catch(() => null);
      if (file) cxr.save(await file.blob(), decodeURIComponent(file.headers.get("x-name")));
    }
  }
}

async function upload({ name, file }, tab) {
  const start = await file.slice(0, 2).text().catch(() => null);
  if (start === null) throw new Error("The file cannot be opened.");
  const zipped = start === "PK";
  const limit = zipped ? limits.zipBytes : limits.bytes;
  if (file.size > limit) throw new Error(`The file is too large: the limit is ${limit / 1e6} MB.`);
  const options = { body: file, headers: { "x-name": encodeURIComponent(name.toWellFormed()) }, seconds: 60 + file.size / 5e4 };
  return persist(async () => {
    if (news.paused) throw Object.assign(new Error(), { status: 409 });
    return (await cxr.request("POST", `cxr/files?${new URLSearchParams({ tab, zipped })}`, options)).json();
  });
}

function send(files, knownTab = "") {
  if (!files.length) return say("The folder holds no files.");
  if (files.length > limits.files) return say(`A worklist takes at most ${limits.files.toLocaleString("en")} files. None was added.`);
  unsent += files.length;
  say("");
  const query = new URLSearchParams({ files: files.length, unsent, tab: knownTab });
  const begun = persist(async () => (await cxr.request("POST", `cxr/drop?${query}`)).json());
  const before = sending;
  sending = begun.then(async ({ tab }) => {
    drops.push({ files, tab });
    news.paused = false;
    if (files.length > 1) await before;
    const left = files.values();
    const sender = async () => {
      for (const file of left) {
        const reply = await upload(file, tab).catch((error) => say(`${file.name}: ${error.message}`));
        unsent--;
        if (reply?.film) cxr.picture(reply.film, "preview").catch(() => {});
        if (reply && !unsent) hear(reply);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, sender));
    say();
    if (!unsent) await persist(() => cxr.request("POST", "cxr/sent")).catch(() => {});
  });
}

const take = (files) => send(files.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })));

async function walk(entry, found) {
  const name = entry.fullPath.slice(1);
  if (junk.test(name) || found.length > limits.files) return;
  if (entry.isFile) return found.push({ name, file: await new Promise((done) => entry.file(done, () => done(new File([], name)))) });
  const reader = entry.createReader();
  const next = () => new Promise((done) => reader.readEntries(done, () => done(null)));
  for (let batch; (batch = await next())?.length; ) for (const child of batch) await walk(child, found);
}

for (const input of [find("files"), find("folder")]) {
  find(`choose-${input.name}`).onclick = () => input.click();
  input.onchange = () => {
    const files = [...input.files].map((file) => ({ name: file.webkitRelativePath || file.name, file }));
    input.value = "";
    if (files.length) take(files.filter(({ name }) => !input.webkitdirectory || !junk.test(name)));
  };
}
cxr.choose = () => find("files").click();

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
const dragging = (on) => document.body.classList.toggle("dragging", on);
addEventListener("dragover", (event) => hasFiles(event) && (event.preventDefault(), dragging(true)), true);
addEventListener("dragleave", (event) => event.relatedTarget || dragging(false), true);
addEventListener("drop", async (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  dragging(false);
  const [items, found] = [[...event.dataTransfer.items].filter((item) => item.kind === "file"), []];
  for (const [entry, file] of items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()])) {
    if (entry?.isDirectory) await walk(entry, found);
    else found.push({ name: file.name, file });
  }
  take(found);
}, true);
addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // Text copied from a document comes with a picture of itself.
  if (files.length && !(types.includes("text/plain") && cxr.isTyping(event))) take([...files].map((file) => ({ name: file.name, file })));
});
addEventListener("keydown", (event) => {
  if (settings.keys.includes(event.key) && !event.repeat && !cxr.isTyping(event)) trigger("press", { key: event.key });
});

find("login").onsubmit = (event) => {
  event.preventDefault();
  cxr.request("POST", "login", { body: new URLSearchParams(new FormData(event.target)) }).then(() => say(""), (error) => say(error.message));
};
addEventListener("beforeunload", (event) => unsent && event.preventDefault());
addEventListener("pagehide", () => cxr.request("DELETE", "cxr/session", { keepalive: true }).catch(() => {}));

// Nothing is shown until the controls hold what they held before a reload.
(async () => {
  await persist(() => cxr.request("GET", "cxr/session"));
  for (let waited = 0; !props.value; waited += 20) {
    if (waited % 3000 === 0) trigger("restore", { query: location.search.slice(1) });
    await cxr.pause(20);
  }
  // A link has done its work by now, and the presenter's must not show on her projector.
  const query = new URLSearchParams(location.search);
  for (const name of ["presenter", "case", "class"]) query.delete(name);
  history.replaceState(null, "", location.pathname + (query.size ? `?${query}` : ""));
  element.dataset.ready = true;
  listen();
})();
