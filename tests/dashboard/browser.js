// Drives the page in Chromium, on jobs of its own. `docjoin` and `chromium` are taken from the PATH.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  chromiumSandbox: process.getuid?.() !== 0,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
after(() => browser.close());

/**
 * Starts a job, and gives the address that it prints.
 * @param {import("node:test").TestContext} context
 * @param {string} options
 */
async function serve(context, options, port = "0") {
  const job = spawn("docjoin", [...options.split(" "), "--serve", port], { stdio: ["pipe", "ignore", "pipe"] });
  context.after(() => job.kill("SIGKILL"));
  const [note] = await once(createInterface(job.stderr), "line");
  return { job, url: new URL(note.slice(note.indexOf("http://"))) };
}

/**
 * Starts a job and opens its page. The test fails on any error in the page, on a request for something else,
 * and on one that names the page or has a cookie.
 * @param {import("node:test").TestContext} context
 * @param {string} options
 * @param {object[]} documents What the job reads before the page opens.
 * @param {import("playwright-core").BrowserContextOptions} [device]
 */
async function open(context, options, documents, device) {
  const { job, url } = await serve(context, options);
  /** @param {object} document */
  const send = (document) => job.stdin.write(`${JSON.stringify(document)}\n`);
  documents.forEach(send);

  const page = await browser.newPage(device);
  page.setDefaultTimeout(60_000);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("request", (request) => {
    const { referer, cookie } = request.headers();
    if (new URL(request.url()).origin !== url.origin || referer || cookie) faults.push(request.url());
  });
  page.on("console", (message) => /net::ERR_|status of 403/.test(message.text()) || faults.push(message.text()));
  context.after(() => page.close().then(() => assert.deepEqual(faults, [])));
  await page.goto(url.href);
  /** @param {string} title */
  const card = (title) => page.locator("section", { has: page.getByRole("heading", { name: title, exact: true }) });
  /** @param {string} text */
  const status = (text) => page.getByRole("status").getByText(text).waitFor();
  return { job, url, page, send, card, status };
}

test("a document's markup stays text", async (context) => {
  const [script, image] = ["<script>alert(1)</script>", "<img src=x onerror=alert(2)>"];
  const documents = [
    { t: 1, text: script, [image]: 5 },
    { t: image, text: script },
  ];
  const { page, card } = await open(context, "filter --time t", documents);
  await card("Latest rows").getByRole("cell", { name: script }).waitFor();
  await card("Latest rows").getByText(image).waitFor();
  await card("Numeric columns").getByText(image).waitFor();
  await card("Latest rejects").getByText(script).waitFor();
  await card("Warnings and notes").getByText(image).waitFor();
  assert.equal(await page.locator("main script, main img").count(), 0);
});

test("it follows a join to its end, in the dark on a phone", async (context) => {
  writeFileSync("shops.ndjson", '{"shop":"bakery","at":[179.9995,10]}');
  const options = "enrich - shops.ndjson --left-place at --right-place at --near 500m --time t --lateness 5s";
  const device = /** @type {const} */ ({ colorScheme: "dark", viewport: { width: 360, height: 740 } });
  const { job, page, send, card, status } = await open(context, options, [{ t: 100, at: [-179.9995, 10] }], device);
  await status("Running");
  await card("Latest rows").getByText("bakery").waitFor();
  send({ t: 1, at: [0, 0] });
  await card("Stages").getByText("−1 late").waitFor();
  for (const title of ["Rates", "Watermark lag", "State"]) await card(title).locator("circle").first().waitFor();

  const matchWidthPx = await page.locator("canvas.main").evaluate((/** @type {HTMLCanvasElement} */ canvas) => {
    const pixels = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
    const columns = new Set();
    for (let at = 0; at < pixels.length; at += 4) {
      const [red = 0, green = 0, blue = 0] = pixels.slice(at, at + 3);
      if (green > red + 100 && green > blue) columns.add((at / 4) % canvas.width);
    }
    return columns.size;
  });
  assert.ok(matchWidthPx > 200, `the match across the antimeridian is ${matchWidthPx} pixels wide`);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  const cutOff = await page
    .locator(".figure, .stage b, td, .scroll")
    .evaluateAll((all) => all.filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.textContent));
  assert.deepEqual(cutOff, []);
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(14, 17, 23)");

  job.stdin.end();
  await status("Finished");
  await card("Latest rows").getByText("bakery").waitFor();
});

test("the cause of no match is at the top, and its condition stands out", async (context) => {
  writeFileSync("towns.ndjson", '{"id":1,"at":[4.35,50.85]}');
  const options = "enrich - towns.ndjson --on id --place at --near 500m";
  const { page } = await open(context, options, [{ id: 1, at: [50.85, 4.35] }]);
  await page.getByRole("alert").getByText("axes look swapped").waitFor();
  await page.locator(".fatal").getByText("near 500m").waitFor();
});

test("the map leaves an outlier out, tells what a place is, and zooms with the wheel", async (context) => {
  const places = [-2, -1, 0, 1, 2].map((step) => ({ name: `stop ${step}`, at: [4 + step / 100, 51 + step / 100] }));
  const { page, card } = await open(context, "filter --place at", [...places, { name: "far", at: [-120, -40] }]);
  await card("Places").getByText("1 far place").waitFor();
  const [canvas, scale] = [page.locator("canvas.main"), page.locator(".scale")];
  const { width = 0, height = 0 } = (await canvas.boundingBox()) ?? {};
  // The labels' margins are on the left and below.
  await canvas.hover({ position: { x: (width + 62) / 2, y: (height - 18) / 2 } });
  await page.getByRole("tooltip").getByText("stop 0").waitFor();
  const before = await scale.innerText();
  await page.mouse.wheel(0, 200);
  await page.mouse.wheel(0, 200);
  await scale.filter({ hasNotText: before }).waitFor();
  await page.getByRole("tooltip").getByText("stop 0").waitFor();
});

test("no edge of the warehouse's graph passes behind a table, and no two have one colour", async (context) => {
  const views = [1, 2, 3, 4, 5, 6].map(
    (n) => `CREATE MATERIALIZED VIEW v${n} AS SELECT a.k FROM v${n - 1} a JOIN v${n >> 2} b ON a.k = b.k;`,
  );
  const stream = "CREATE STREAM s WITH (source = '-', time = 'k'); CREATE TABLE v0 AS SELECT k FROM s;";
  writeFileSync("stack.sql", [stream, ...views].join("\n"));
  const { page } = await open(context, "run stack.sql --warehouse stack.db", []);
  await page.locator(".graph").getByText("v6", { exact: true }).waitFor();
  const found = await page.locator(".graph").evaluate((graph) => {
    const [boxes, edges] = [[...graph.querySelectorAll("rect")], [...graph.querySelectorAll("path")]];
    const hidden = edges.filter((edge) =>
      Array.from({ length: 200 }, (_, step) => edge.getPointAtLength((edge.getTotalLength() * step) / 200))
        .map(({ x, y }) => new DOMPoint(x, y).matrixTransform(edge.getScreenCTM() ?? undefined))
        .some(({ x, y }) =>
          boxes
            .map((box) => box.getBoundingClientRect())
            .some((box) => x > box.left + 2 && x < box.right - 2 && y > box.top && y < box.bottom),
        ),
    );
    const colours = new Set(boxes.map((box) => getComputedStyle(box).stroke));
    return { edges: graph.querySelectorAll(".edge").length, hidden: hidden.length, colours: colours.size };
  });
  assert.deepEqual(found, { edges: 11, hidden: 0, colours: 7 });
});

test("a stopped job says that its file was left as it was", async (context) => {
  writeFileSync("many.ndjson", Array.from({ length: 100_000 }, (_, n) => `{"k":1,"n":${n}}\n`).join(""));
  const options = "join many.ndjson many.ndjson --on k --where left.n*right.n=1 -o rows.csv";
  const { job, page, card } = await open(context, options, []);
  await card("Rows written").getByText("the file appears at the end").waitFor();
  job.kill("SIGTERM");
  await page.getByRole("alert").getByText("rows.csv was left as it was").waitFor();
  await card("Rows written").getByText("0", { exact: true }).waitFor();
});

test("the time of last contact stands still while the process is paused", async (context) => {
  const { job, page, status } = await open(context, "filter", []);
  await status("Running");
  job.kill("SIGSTOP");
  const pausedMs = Date.now();
  await status("No answer");
  const said = (await page.getByRole("alert").innerText()).match(/last contact was at (\d+:\d+:\d+)/)?.[1];
  const seconds = Array.from({ length: 60 }, (_, back) => new Date(pausedMs + 1000 * (1 - back)).toTimeString());
  assert.ok(
    seconds.some((time) => time.startsWith(`${said} `)),
    said,
  );
  job.kill("SIGCONT");
  await status("Running");
});

test("with no token it asks for one", async (context) => {
  const { url, page, card } = await open(context, "filter", [{ name: "private" }]);
  await page.goto(url.origin);
  await page.getByRole("heading", { name: "This dashboard needs its token" }).waitFor();
  await page.getByLabel("Token").fill(url.searchParams.get("token") ?? "");
  await page.getByRole("button", { name: "Open" }).click();
  await card("Latest rows").getByText("private").waitFor();
  assert.deepEqual(await page.context().cookies(), []);
});

test("it says when another job has taken the port", async (context) => {
  const { job, url, status } = await open(context, "filter", []);
  await status("Running");
  job.kill("SIGKILL");
  await once(job, "exit");
  await serve(context, "filter", url.port);
  await status("Replaced");
});

test("it says why a job failed", async (context) => {
  const { page, send, status } = await open(context, "filter --time t --strict", []);
  await status("Running");
  send({ t: "noon" });
  await status("Failed");
  await page.getByRole("alert").getByText("stopped by --strict").waitFor();
});

for (const [signal, text] of /** @type {const} */ ([
  ["SIGTERM", "Stopped"],
  ["SIGKILL", "Gone away"],
])) {
  test(`after ${signal} it says ${text}`, async (context) => {
    const { job, status } = await open(context, "filter", []);
    await status("Running");
    job.kill(signal);
    await status(text);
  });
}
