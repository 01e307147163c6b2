// A real broker, its clients and a browser. This process is host 1 of the LAN that `tools/lan` made.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";

const { RINGCAST, RINGCAST_LAN_HOSTS, SCREENSHOTS } = process.env;
const SERVER = "tcp://10.77.0.1:7222";
const PATIENCE_MS = 30_000;
export const PASSWORD = "pässword example";

assert(RINGCAST && RINGCAST_LAN_HOSTS, "run this by tools/test-console");

const FILES = {
  "ringcast.conf": `server = fx-london\nlisten = ${SERVER}\nstore = data\ncores = 2\nidle = sleep
multicast = enabled\nmonitor_listen = http://127.0.0.1:0\nmax_subscriber_backlog = 1MB`,
  "queues.conf": ">",
  "topics.conf": ">\nquotes.> channel=quotes\nexported export=nats",
  // Nothing listens there, on this host of the test LAN.
  "transports.conf": "[nats]\ntype = nats\nurl = nats://127.0.0.1:4222\nmax_backlog = 64KB",
  "channels.conf": "[quotes]\naddress = 239.77.0.1:7300\ninterface = 10.77.0.1",
  "users.conf": `admin::\nops:${PASSWORD}:\ndesk:${PASSWORD}:`,
  "acl.conf": "ADMIN USER=ops PERM=view-all\nQUEUE=orders.fx USER=desk PERM=view",
};

/** Resolves to the first match of `pattern` in what `child` writes to stderr. */
function said(child, pattern) {
  return new Promise((resolve, reject) => {
    let text = "";
    child.stderr.on("data", (piece) => {
      text += piece;
      if (pattern.test(text)) resolve(text.match(pattern));
    });
    child.on("close", () => reject(new Error(`ended without saying ${pattern}:\n${text}`)));
  });
}

export class Rig {
  #folder = mkdtempSync(join(tmpdir(), "ringcast-console-"));
  #children = [];

  async start() {
    for (const [name, text] of Object.entries(FILES)) writeFileSync(join(this.#folder, name), text);
    this.broker = this.#spawn(1, ["serve", "--config", this.#folder]);
    [, this.url] = await said(this.broker, /http on (http:\S+)\s/);
    this.browser = await chromium.launch({
      executablePath: execFileSync("sh", ["-c", "command -v chromium"], {
        encoding: "utf8",
      }).trim(),
      args: ["--disable-gpu", "--host-resolver-rules=MAP rebound.test 127.0.0.1"],
    });
  }

  async stop() {
    await this.browser?.close();
    const running = this.#children.filter((child) => child.kill("SIGKILL"));
    await Promise.all(running.map((child) => once(child, "exit")));
    rmSync(this.#folder, { recursive: true });
  }

  #spawn(host, words, stdout = "ignore") {
    const child = spawn("tools/lan", ["exec", `${host}`, RINGCAST, ...words], {
      stdio: ["ignore", stdout, "pipe"],
    });
    child.stderr.resume();
    this.#children.push(child);
    return child;
  }

  /** Starts a client command that runs until it is killed. */
  background(host, ...words) {
    return this.#spawn(host, [...words, "--server", SERVER]);
  }

  /** Publishes `rate` messages a second over `topics` topics, until it is killed. */
  feed(name, topics, rate) {
    const load = `--topics ${topics} --rate ${rate} --duration 5min --idle sleep`;
    return this.background(1, "perf", "--topic", name, ...load.split(" "));
  }

  async subscribe(host, ...words) {
    const child = this.background(host, "receive", ...words);
    await said(child, /subscribed/);
    return child;
  }

  /** A subscriber that stays connected and stops reading, because nothing takes its output. */
  async stall(...words) {
    const child = this.#spawn(1, ["receive", ...words, "--server", SERVER], "pipe");
    await said(child, /subscribed/);
    return child;
  }

  run(words, input = "") {
    execFileSync(RINGCAST, [...words, "--server", SERVER], { input, stdio: "pipe" });
  }

  setLoss(host, percent) {
    execFileSync("tools/lan", ["loss", `${host}`, `${percent}`]);
  }

  /** A page that fails the test `t` by a script error, a broken policy or an outside request. */
  async open(t, colorScheme = "light") {
    const page = await this.browser.newPage({
      viewport: { width: 1280, height: 800 },
      colorScheme,
    });
    const faults = [];
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    page.on(
      "request",
      (request) => request.url().startsWith(this.url) || faults.push(request.url()),
    );
    page.on("console", (line) => /Policy|Trusted/.test(line.text()) && faults.push(line.text()));
    t.after(async () => {
      await page.close();
      assert.deepEqual(faults, []);
    });
    await page.goto(this.url);
    return page;
  }
}

export async function logIn(page, user = "ops", password = PASSWORD) {
  await page.getByLabel("User").fill(user);
  await page.getByLabel("Password").fill(password);
  await page.getByRole("button", { name: "Log in" }).click();
}

export async function photograph(page, name) {
  if (SCREENSHOTS)
    await page.screenshot({
      path: join(SCREENSHOTS, `${name}.png`),
      fullPage: name.startsWith("overview"),
    });
}
