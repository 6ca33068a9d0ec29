// A film that the server holds for this visit. Each answer about it is asked for once.

import { ask, modelQuery, request, setup, tell } from "./server.js";

export class Film {
  #answers = new Map();
  #holders = new Set();
  impression = "";

  /** Throws an error with the reason if the film is refused or cannot be read. */
  static async open(name, path, body) {
    const facts = await ask("POST", path, body);
    if (facts.status !== "ok") throw Object.assign(new Error(facts.reason), { status: facts.status });
    return Object.assign(new Film(), facts, { name });
  }

  static async upload({ name, file }, models = []) {
    if (!file) throw new Error("The file cannot be opened.");
    if (file.size > setup.limits.bytes) {
      throw new Error(`The file is too large: the limit is ${setup.limits.bytes / 1e6} MB.`);
    }
    return Film.open(name, `films?${modelQuery(models)}`, file);
  }

  #once(path) {
    if (!this.#answers.has(path)) {
      const answer = ask("GET", `films/${this.id}/${path}`);
      this.#answers.set(path, answer);
      answer.catch(() => this.#answers.delete(path));
    }
    return this.#answers.get(path);
  }

  reading(model) {
    return this.#once(`reading?${modelQuery([model])}`);
  }

  verdict(model) {
    return Object.hasOwn(this.verdicts, model) ? this.verdicts[model] : this.#once(`reading?${modelQuery([model])}&many=true`);
  }

  consensus(models) {
    return this.#once(`consensus?${modelQuery(models)}`);
  }

  guided(model, target) {
    return this.#once(`guided?${new URLSearchParams({ model, target })}`);
  }

  /** Not remembered here: a worklist of decoded pictures would fill the browser's memory. */
  async picture(size) {
    return createImageBitmap(await (await request("GET", `films/${this.id}/picture/${size}`)).blob());
  }

  async report(models, whole) {
    const path = `films/${this.id}/report?${modelQuery(models)}&whole=${whole}`;
    return (await request("POST", path, this.impression)).blob();
  }

  hold(holder) {
    this.#holders.add(holder);
    return this;
  }

  /** The server deletes the film once no tab holds it. */
  release(holder) {
    this.#holders.delete(holder);
    if (!this.#holders.size) tell("DELETE", `films/${this.id}`);
  }
}
