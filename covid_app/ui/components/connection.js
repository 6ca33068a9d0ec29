// Shared by both components: the visit's secret, and requests to our own server.

const cxr = (window.cxr ??= (() => {
  const fresh = [...crypto.getRandomValues(new Uint32Array(6))].map((n) => n.toString(16).padStart(8, "0")).join("");
  let secret = fresh;
  try {
    secret = sessionStorage.cxrVisit ??= fresh; // of this tab alone, and kept over a reload
  } catch {} // storage may be forbidden inside another site's frame
  const root = location.origin + location.pathname.replace(/\/?$/, "/");
  const pictures = new Map();

  async function request(method, path, { headers, seconds = 30, ...options } = {}) {
    const signal = AbortSignal.timeout(1000 * seconds);
    const reply = await fetch(root + path, { method, signal, headers: { "x-visit": secret, ...headers }, ...options });
    if (reply.ok) return reply;
    const { reason } = await reply.json().catch(() => ({}));
    // Without a reason, the answer came from a proxy, and says nothing of the request.
    throw Object.assign(new Error(reason), { status: reason ? reply.status : 0 });
  }

  /** Only the last few are kept: a worklist of decoded pictures would fill the browser's memory. */
  function picture(film, size) {
    const key = `cxr/films/${film}/${size}`;
    if (!pictures.has(key)) {
      const loading = request("GET", key).then((reply) => reply.blob()).then(createImageBitmap);
      pictures.set(key, loading);
      loading.catch(() => pictures.delete(key));
      if (pictures.size > 6) pictures.delete(pictures.keys().next().value);
    }
    return pictures.get(key);
  }

  function save(blob, name) {
    const href = URL.createObjectURL(blob);
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  /** Gradio redraws a component's own markup on each update, and leaves a shadow root alone. */
  function mount(host, markup) {
    const shadow = host.attachShadow({ mode: "open" });
    shadow.innerHTML = markup;
    return (name) => shadow.querySelector(`[name="${name}"], .${name}`);
  }

  const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
  const isTyping = (event) =>
    event.ctrlKey || event.metaKey || event.altKey ||
    event.composedPath()[0].matches("textarea, select, input:not([type=checkbox], [type=radio], [type=range], [type=file])");
  return { secret, request, picture, save, mount, pause, isTyping };
})());
