// Requests to our own server. A secret that only this page holds names its visit.

const HEARTBEAT_MS = 60_000;
const RETRY_MS = 2000;

export const waiting = new EventTarget(); // a "wait" event carries the server's words, or ""
const address = (path) => new URL(`cxr/${path}`, document.baseURI);

async function send(path, options) {
  for (let waited = false; ; waited = true) {
    const reply = await fetch(address(path), options).catch(() => {
      throw new Error("The server cannot be reached, or the file cannot be read.");
    });
    const failure = reply.ok ? null : await reply.json().catch(() => ({}));
    const busy = reply.status === 503;
    if (busy || waited) {
      waiting.dispatchEvent(new CustomEvent("wait", { detail: busy ? failure.reason : "" }));
    }
    if (reply.ok) return reply;
    if (!busy) {
      const reason = failure.reason ?? `The server answered ${reply.status}.`;
      throw Object.assign(new Error(reason), { code: reply.status });
    }
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}

let visit = null;
let secret = "";

async function begin() {
  try {
    return (secret = (await (await send("visit", { method: "POST" })).json()).secret);
  } catch (error) {
    visit = null;
    throw error;
  }
}

export async function request(method, path, body, retry = true) {
  const used = (visit ??= begin());
  try {
    return await send(path, { method, body, headers: { "x-visit": await used } });
  } catch (error) {
    if (error.code !== 410 || !retry) throw error;
    if (visit === used) visit = null; // it expired, as when a laptop sleeps
    return request(method, path, body, false);
  }
}

export const ask = async (...what) => (await request(...what)).json();
export const tell = (...what) => request(...what).catch(() => {});
export const modelQuery = (names) => new URLSearchParams(names.map((name) => ["model", name]));

setInterval(() => tell("GET", "visit"), HEARTBEAT_MS);
addEventListener("pagehide", () => {
  fetch(address("visit"), { method: "DELETE", headers: { "x-visit": secret }, keepalive: true });
});

export const setup = await ask("GET", "setup");
