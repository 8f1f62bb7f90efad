"use strict";
// JSON-RPC with `tilec lsp`, over its standard input and output.

const { spawn } = require("node:child_process");

class Connection {
  #child;
  #unread = Buffer.alloc(0);
  #waiting = new Map();
  #lastId = 0;
  #hasEnded = false;

  /** `listener` has `onNotice(method, params)`, `onLog(text)` and `onEnd(why)`. */
  constructor(command, args, cwd, listener) {
    this.#child = spawn(command, args, { cwd });
    this.#child.stdout.on("data", (bytes) => this.#receive(bytes, listener));
    this.#child.stderr.setEncoding("utf8").on("data", listener.onLog);
    this.#child.stdin.on("error", () => {}); // The end of the process is reported below.
    const end = (why) => this.#end() && listener.onEnd(why);
    this.#child.on("error", (error) => end(`cannot be started (${error.code})`));
    this.#child.on("close", (status, signal) => end(`has stopped (${signal ?? `status ${status}`})`));
  }

  notify(method, params) {
    this.#send({ method, params });
  }

  /** Gives null if the server has ended. */
  request(method, params) {
    if (this.#hasEnded) return Promise.resolve(null);
    const id = ++this.#lastId;
    this.#send({ id, method, params });
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  dispose() {
    this.#end();
    this.#child.stdin.end();
  }

  /** Returns whether it had been running. */
  #end() {
    const wasRunning = !this.#hasEnded;
    this.#hasEnded = true;
    for (const { resolve } of this.#waiting.values()) resolve(null);
    this.#waiting.clear();
    return wasRunning;
  }

  #send(message) {
    const body = JSON.stringify({ jsonrpc: "2.0", ...message });
    this.#child.stdin.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  }

  #receive(bytes, listener) {
    this.#unread = Buffer.concat([this.#unread, bytes]);
    while (!this.#hasEnded) {
      const header = /^Content-Length: (\d+)\r\n\r\n/.exec(this.#unread.toString("latin1", 0, 64));
      const end = header ? header[0].length + Number(header[1]) : Infinity;
      if (this.#unread.length < end) return;
      const { id, method, params, result, error } = JSON.parse(this.#unread.toString("utf8", header[0].length, end));
      this.#unread = this.#unread.subarray(end);
      const caller = this.#waiting.get(id);
      this.#waiting.delete(id);
      if (method) listener.onNotice(method, params);
      else if (error) caller?.reject(Object.assign(new Error(error.message), { code: error.code }));
      else caller?.resolve(result);
    }
  }
}

module.exports = { Connection };
