// stompjs and the quote board in a browser, against a real broker. Run by tools/test-stomp.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";

// The browser's driver is the one that the console's tests install.
const { chromium } = createRequire(new URL("../console/", import.meta.url))("playwright-core");
const { RINGCAST, PYTHON, SCREENSHOTS } = process.env;
const BOARD = "examples/stomp-quote-board";
const folder = mkdtempSync(join(tmpdir(), "ringcast-stomp-"));
const children = [];
let browser, sitePort, broker;

function start(command, ...words) {
  const child = spawn(command, words);
  children.push(child);
  return child;
}

/** Resolves to the first group of `pattern` in what `child` writes. */
function said(child, pattern) {
  return new Promise((resolve, reject) => {
    let text = "";
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (piece) => {
        text += piece;
        if (pattern.test(text)) resolve(text.match(pattern)[1]);
      });
    child.on("close", () => reject(new Error(`ended without saying ${pattern}:\n${text}`)));
  });
}

async function openBoard(host = "localhost") {
  const page = await browser.newPage({ viewport: { width: 720, height: 400 } });
  await page.goto(`http://${host}:${sitePort}/?broker=ws://${broker}`);
  return page;
}

before(async () => {
  const site = start(PYTHON, "-u", "-m", "http.server", "-b", "127.0.0.1", "-d", BOARD, "0");
  sitePort = await said(site, /port (\d+) /);
  // The example's own files, with ports that are free.
  for (const name of ["topics.conf", "queues.conf"]) cpSync(join(BOARD, name), join(folder, name));
  const main = readFileSync(join(BOARD, "ringcast.conf"), "utf8").replace(/:(7222|61613)/g, ":0");
  writeFileSync(join(folder, "ringcast.conf"), main.replace(":8000", `:${sitePort}`));
  const flags = ["--data", join(folder, "data"), "--http", "off", "--idle", "sleep"];
  broker = await said(start(RINGCAST, "serve", "--config", folder, ...flags), /ws:\/\/(\S+)\s/);
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
});

after(async () => {
  await browser?.close();
  const running = children.filter((child) => child.kill("SIGKILL"));
  await Promise.all(running.map((child) => once(child, "exit")));
  rmSync(folder, { recursive: true });
});

test("the board shows live prices, and a later page starts with the last ones", async () => {
  const page = await openBoard();
  const feed = start(PYTHON, join(BOARD, "feed.py"), broker);
  await page.locator("tbody tr").nth(4).waitFor();
  await page.locator(".up, .down").nth(4).waitFor();
  feed.kill();
  await once(feed, "exit");
  assert.equal(await page.getByRole("status").innerText(), "Live");
  if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, "quote-board.png") });
  await page.reload();
  await page.locator("tbody tr").nth(4).waitFor();
  assert.match(await page.locator("tbody tr").nth(1).innerText(), /^EURUSD\s+1\.\d{5}\s+1\.\d{5}/);
});

test("a page of another origin is refused", async () => {
  const page = await openBoard("127.0.0.1");
  await page.getByText("stomp_allowed_origins").waitFor();
});

test("headers, a binary body, NACK, a transaction and a receipt work", async () => {
  const page = await openBoard();
  const seen = await page.evaluate(async (brokerURL) => {
    const { Client } = await import("@stomp/stompjs");
    const client = new Client({ brokerURL, heartbeatIncoming: 5000, heartbeatOutgoing: 5000 });
    await new Promise((onConnect) => Object.assign(client, { onConnect }).activate());
    const destination = "/temp-queue/q";
    const again = await new Promise((resolve) => {
      const take = (message) => (message.headers.redelivered ? resolve(message) : message.nack());
      client.subscribe(destination, take, { ack: "client-individual" });
      const transaction = client.begin();
      const headers = { note: "a:b\nc", transaction: transaction.id };
      client.publish({ destination, headers, binaryBody: Uint8Array.of(0, 255, 0) });
      transaction.commit();
    });
    await new Promise((resolve) => {
      client.watchForReceipt("r", resolve);
      again.ack({ receipt: "r" });
    });
    await client.deactivate();
    return [again.headers.note, again.headers["delivery-count"], [...again.binaryBody]];
  }, `ws://${broker}`);
  assert.deepEqual(seen, ["a:b\nc", "2", [0, 255, 0]]);
});
