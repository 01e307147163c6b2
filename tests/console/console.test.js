// The console in a browser, as an operator uses it, and as another site's page would like to.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { percentile } from "../../src/admin/http/console/history.js";
import { logIn, photograph, Rig } from "./rig.js";

const HOSTILE = `<img src=x onerror=alert(1)>"'&#?%2F/`;
/** A picture needs the charts to have filled. */
const CHART_POINTS = process.env.SCREENSHOTS ? 32 : 1;

const rig = new Rig();
const lines = (count, line) => Array.from({ length: count }, (_, n) => `${line(n)}\n`).join("");
const panel = (page, name) => page.getByRole("region", { name, exact: true });
const row = (scope, hasText) => scope.locator("tbody tr", { hasText });
const visit = (page, name) => page.getByRole("link", { name, exact: true }).click();
const shows = (scope, text) => scope.getByText(text, { exact: true }).first().waitFor();

before(async () => {
  await rig.start();
  for (const [queue, count] of [
    ["orders.fx", 1240],
    ["orders.rates", 310],
    ["settlements", 57],
  ]) {
    rig.run(
      ["send", "--queue", queue, "--property", "region=EU"],
      lines(count, (n) => `buy ${n + 1} EURUSD`),
    );
  }
  rig.run(["send", "--queue", "settlements", "--property", "region=US", "sell 5 USDJPY"]);
});
after(() => rig.stop());

test("a percentile is interpolated within its bucket", () => {
  const buckets = [
    { le_us: 10, count: 0 },
    { le_us: 20, count: 80 },
    { le_us: 100, count: 90 },
  ];
  assert.deepEqual(
    [0.4, 0.85, 0.99].map((share) => percentile(buckets, 100, share)),
    [15, 60, 100],
  );
  assert.equal(percentile(buckets, 0, 0.5), null);
});

test("a wrong password is refused, and logging out leaves nothing behind", async (t) => {
  const page = await rig.open(t);
  await logIn(page, "ops", "wrong");
  await page.locator("#login-error", { hasText: /password/ }).waitFor();
  await photograph(page, "login");
  await logIn(page);
  await row(page, "orders.fx").waitFor();
  await page.getByRole("button", { name: "Log out" }).click();
  await page.getByLabel("Password").waitFor();
  assert.equal(await page.getByLabel("Password").inputValue(), "");
  assert.equal(await page.locator("td").count(), 0);
  assert.equal(await page.evaluate(() => localStorage.length + sessionStorage.length), 0);
});

test("live traffic shows in the charts, the cores, the lagging consumers and the receivers", async (t) => {
  const stalled = await rig.stall("--topic", "trades.>", "--client-id", "risk-report");
  rig.run(
    ["send", "--topic", "trades.fx", "--mode", "reliable"],
    lines(16_000, () => "x".repeat(1000)),
  );
  const clients = [
    stalled,
    await rig.subscribe(2, "--topic", "quotes.>", "--client-id", "pricing", "--idle", "sleep"),
    await rig.subscribe(3, "--topic", "quotes.>", "--client-id", "hedging", "--idle", "sleep"),
    rig.feed("quotes.fx", 40, 8000),
    rig.feed("prices", 40, 3000),
  ];
  t.after(() => clients.map((client) => client.kill("SIGKILL")));
  rig.setLoss(3, 2);

  const page = await rig.open(t);
  await logIn(page);
  await row(panel(page, "Lagging consumers"), "risk-report").locator(".warning").waitFor();
  for (let n = 0; n < CHART_POINTS; n += 1) await page.waitForResponse(/api\/server/);
  await panel(page, "Rate")
    .locator(".u-series", { hasText: /Received[1-9]/ })
    .waitFor();
  await panel(page, "Latency")
    .locator(".u-series", { hasText: /Median[\d.]+ [µm]s/ })
    .waitFor();
  assert.equal(await row(panel(page, "Cores"), /\d%/).count(), 2);
  await row(panel(page, "Multicast receivers"), "10.77.0.3").locator(".warning").first().waitFor();
  await photograph(page, "overview");
  await page.emulateMedia({ colorScheme: "dark" });
  await page.waitForResponse(/api\/channels/);
  await photograph(page, "overview-dark");

  await visit(page, "Multicast");
  const lossy = row(panel(page, "Channel quotes"), "10.77.0.3");
  await lossy.locator("td:nth-child(4)", { hasText: /^[1-9]/ }).waitFor();
  await row(panel(page, "Channel quotes"), "10.77.0.2").waitFor();
  await photograph(page, "multicast");
  for (const [name, text] of [
    ["Consumers", "pricing"],
    ["Connections", "hedging"],
    ["Stores", "$sys.failsafe"],
  ]) {
    await visit(page, name);
    await row(panel(page, name), text).waitFor();
    await photograph(page, name.toLowerCase());
  }
});

test("a queue is browsed, with and without a selector, and keeps its messages", async (t) => {
  const page = await rig.open(t);
  await logIn(page);
  await visit(page, "settlements");
  await shows(page, "58 messages");
  await page.getByLabel("Selector").fill("region = 'US'");
  await page.keyboard.press("Enter");
  await shows(page, "1 message");
  await shows(page, "sell 5 USDJPY");
  await page.getByLabel("Selector").fill("region = ");
  await page.keyboard.press("Enter");
  await page.locator("main .error:not(:empty)").waitFor();
  await visit(page, "Queues");
  await shows(row(page, "settlements"), "58");
  await visit(page, "orders.fx");
  await shows(page, "the first 100 messages");
  await photograph(page, "browse");
});

test("a peer that is down shows its problem, and what it has dropped and why", async (t) => {
  const page = await rig.open(t);
  await logIn(page);
  await visit(page, "Peers");
  const peer = row(panel(page, "Routes, transports and databases"), "nats://127.0.0.1:4222");
  await shows(peer, "transport");
  await shows(peer, "down");
  await peer.getByText("Connection refused").waitFor();
  assert.equal(await peer.locator(".danger").count(), 0);
  rig.run(
    ["send", "--topic", "exported"],
    lines(4, () => "x".repeat(40_000)),
  );
  await peer.locator(".danger", { hasText: /^3$/ }).waitFor();
  await peer.getByText("max_backlog").waitFor();
  await photograph(page, "peers");
});

test("a user with a right to one queue sees that queue, and why not the rest", async (t) => {
  const page = await rig.open(t);
  await logIn(page, "desk");
  await visit(page, "Queues");
  await shows(page, "1–1 of 1");
  await row(page, "orders.fx").waitFor();
  await visit(page, "Connections");
  await page.getByText("view-connection").waitFor();
});

test("markup in names, ids, properties and bodies stays text", async (t) => {
  rig.run([
    "send",
    "--queue",
    HOSTILE,
    "--property",
    `note=${HOSTILE}`,
    "--correlation-id",
    HOSTILE,
    `<script>alert(2)</script>`,
  ]);
  const durable = await rig.subscribe(
    1,
    "--topic",
    HOSTILE,
    "--durable",
    HOSTILE,
    "--client-id",
    HOSTILE,
  );
  const feed = rig.feed(HOSTILE, 1, 10);
  t.after(() => [durable, feed].map((client) => client.kill("SIGKILL")));
  const page = await rig.open(t);
  await logIn(page);
  for (const name of ["Topics", "Durables", "Consumers", "Connections", "Queues"]) {
    await visit(page, name);
    await shows(panel(page, name), HOSTILE);
    assert.equal(await page.locator("main img, main script").count(), 0);
  }
  await photograph(page, "queues");
  await visit(page, HOSTILE);
  await shows(panel(page, HOSTILE), "<script>alert(2)</script>");
  await page.getByText(`correlation_id: ${HOSTILE}`).waitFor();
  assert.equal(await page.locator("main img, main script").count(), 0);
});

test("100,000 topics are paged, sorted and filtered", async (t) => {
  const load = rig.feed("many", 100_000, 20_000);
  t.after(() => load.kill("SIGKILL"));
  const page = await rig.open(t);
  await logIn(page);
  await page.locator(".tiles > div", { hasText: /^Topics100,0/ }).waitFor();
  await visit(page, "Topics");
  await page.getByLabel("Filter").fill("many.*");
  await shows(page, "1–50 of 100,000");
  await page.getByRole("button", { name: "Next" }).click();
  await shows(page, "51–100 of 100,000");
  assert.equal(await page.locator("tbody tr").count(), 50);
  await page.getByRole("button", { name: "Topic" }).click();
  await shows(page.locator("tbody tr:first-child"), "many.99999");
  await page.getByLabel("Filter").fill("Y.4242");
  await shows(page, "1–11 of 11");
  await photograph(page, "topics");
});

test("a page of another origin can neither read, drive nor frame the broker", async (t) => {
  const site = createServer((_, response) =>
    response.setHeader("content-type", "text/html").end("<body>"),
  );
  await once(site.listen(0, "127.0.0.1"), "listening");
  const page = await rig.browser.newPage();
  t.after(() => page.close().then(() => site.close()));
  // The worst case: the browser itself remembers the admin's login.
  const remembered = await page.goto(`${rig.url.replace("//", "//admin:@")}/api/server`);
  assert.equal(remembered.status(), 200);
  await page.goto(`http://127.0.0.1:${site.address().port}/`);

  const outcomes = await page.evaluate(async (url) => {
    const body = JSON.stringify({ command: "create queue planted" });
    const headers = {
      authorization: `Basic ${btoa("admin:")}`,
      "content-type": "application/json",
    };
    const attempts = [
      fetch(`${url}/metrics`),
      fetch(`${url}/api/queues`, { credentials: "include" }),
      fetch(`${url}/api/command`, { method: "POST", headers, body }),
      fetch(`${url}/api/command`, {
        method: "POST",
        mode: "no-cors",
        credentials: "include",
        body,
      }),
    ];
    return (await Promise.allSettled(attempts)).map(({ status }) => status);
  }, rig.url);
  assert.deepEqual(outcomes, Array(4).fill("rejected"));

  await page.setContent(`<iframe src="${rig.url}/"></iframe>
    <form method="post" enctype="text/plain" action="${rig.url}/api/command">
    <input name='{"command":"create queue planted' value='"}'><button>Go</button></form>`);
  assert.equal(await page.frames()[1].locator("#login").count(), 0);
  const [posted] = await Promise.all([page.waitForResponse(/api\/command/), page.click("button")]);
  assert.equal(posted.status(), 403);
  await page.waitForURL(/api\/command/);

  const rebound = await page.goto(`${rig.url.replace("127.0.0.1", "rebound.test")}/metrics`);
  assert.equal(rebound.status(), 403);
  const listing = await page.goto(`${rig.url}/api/queues?contains=planted`);
  assert.equal((await listing.json()).total, 0);
});

test("a broker that has stopped is reported", async (t) => {
  const page = await rig.open(t);
  await logIn(page);
  await row(page, "orders.fx").waitFor();
  rig.broker.kill("SIGKILL");
  await page.getByText("The broker does not answer.").waitFor();
});
