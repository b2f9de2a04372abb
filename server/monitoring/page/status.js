// Polls status.json, and draws the change between consecutive answers. Names come from clients, so
// text only ever reaches the page as text nodes.
"use strict";

const POINTS = 60;
const COLOURS = ["#2e7dd7", "#e8710a", "#12a150", "#a855c7", "#c9a400", "#0ea5b7", "#d6409f", "#8a94a3"];
const NAMED_SHARES = COLOURS.length - 1;
const NO_USAGE = {jobs: 0, urgent_jobs: 0, held_seconds: 0, holding_seconds: 0, queued_seconds: 0,
                  run_seconds: 0, preempted_seconds: 0};

const find = (selector) => document.querySelector(selector);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const percent = (part) => `${Math.round(100 * part)}%`;
const mib = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

function time(seconds) {
  if (!Number.isFinite(seconds)) return "–";
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${+(seconds * scale).toPrecision(3)} ${unit}`;
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS(find("svg").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function fillTable(selector, headings, rows) {
  const row = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, String(cell))));
  find(selector).replaceChildren(row("th", headings), ...rows.map((cells) => row("td", cells)));
}

// `ticks` are the values marked on the axis, and `scale` maps a value to its height from 0 to 1.
function drawChart(selector, lines, ticks, scale, label) {
  const [left, right, top, bottom] = [52, 412, 8, 168];
  const y = (value) => bottom - (bottom - top) * Math.min(1, Math.max(0, scale(value)));
  const shapes = ticks.flatMap((tick) => [
    shape("line", {x1: left, x2: right, y1: y(tick), y2: y(tick)}),
    shape("text", {x: left - 6, y: y(tick) + 4, "text-anchor": "end"}, label(tick))]);
  shapes.push(shape("text", {x: left, y: 184}, "a minute ago"), shape("text", {x: right, y: 184, "text-anchor": "end"}, "now"));
  const legend = lines.map(({name, values, colour, dashed}) => {
    const steps = values.map((value, i) => {
      const point = `${right - (right - left) * (values.length - 1 - i) / (POINTS - 1)} ${y(value)}`;
      if (!Number.isFinite(value)) return "";
      return Number.isFinite(values[i - 1]) ? `L${point}` : `M${point}h0`;
    });
    shapes.push(shape("path", {d: steps.join(""), stroke: colour, "stroke-dasharray": dashed ? "2 4" : "none"}));
    const item = element("li", element("bdi", name), ` ${label(values.at(-1))}`);
    item.style.setProperty("--colour", colour);
    item.classList.toggle("dashed", Boolean(dashed));
    return item;
  });
  find(`${selector} svg`).setAttribute("viewBox", "0 0 420 190");
  find(`${selector} svg`).replaceChildren(...shapes);
  find(`${selector} ul`).replaceChildren(...legend);
}

function usageSince(now, before = NO_USAGE) {
  const change = Object.fromEntries(Object.keys(NO_USAGE).map((key) => [key, now[key] - before[key]]));
  return {...change, busy: Math.max(0, change.held_seconds + change.holding_seconds)};
}

// Estimates a histogram's quantile by interpolating within its bucket, as Prometheus does.
function quantile(counts, bounds, part) {
  let rank = part * sum(counts);
  const bucket = counts.findIndex((count) => count > 0 && (rank -= count) <= 0);
  if (bucket < 0) return NaN;
  const high = bounds[bucket] ?? bounds.at(-1);
  return high + (high - (bounds[bucket - 1] ?? 0)) * rank / counts[bucket];
}

function sampleOf(status, before) {
  const seconds = status.uptime_seconds - before.uptime_seconds;
  const lanes = status.lanes.map((lane, i) => ({
    ...lane, ...usageSince(lane.usage, before.lanes[i].usage),
    counts: lane.latency_counts.map((count, j) => count - before.lanes[i].latency_counts[j])}));
  const busy = (some) => sum(some.map((lane) => lane.busy)) / seconds;
  const cores = Math.max(sum(status.devices.map((device) => device.cores)), busy(lanes));
  const earlier = new Map(before.clients.map((client) => [client.id, client.usage]));
  const clients = status.clients.map((client) => {
    const usage = usageSince(client.usage, earlier.get(client.id));
    return {...client, ...usage, share: Math.min(1, usage.busy / seconds / cores)};
  });
  const shares = new Map();
  for (const {name, share} of clients) shares.set(name, share + (shares.get(name) ?? 0));
  const latency = (priority, part) => quantile(
    lanes[0].counts.map((_, j) => sum(lanes.map((lane) => lane.priority === priority ? lane.counts[j] : 0))),
    status.bounds_seconds, part);
  return {
    seconds, clients, shares, total: busy(lanes) / cores,
    latency: {high: [latency("HIGH", 0.5), latency("HIGH", 0.99)], normal: [latency("NORMAL", 0.5), latency("NORMAL", 0.99)]},
    devices: status.devices.map((device, id) => ({
      ...device, busy: Math.min(1, busy(lanes.filter((lane) => lane.device === id)) / device.cores)})),
  };
}

function drawCharts(samples) {
  const drawParts = (selector, lines) => drawChart(selector, lines, [0, 0.25, 0.5, 0.75, 1], (part) => part, percent);
  drawParts("#load", samples.at(-1).devices.flatMap((_, id) => {
    const colour = COLOURS[id % COLOURS.length];
    return [{name: `device ${id} busy`, colour, values: samples.map((s) => s.devices[id].busy)},
            {name: "its queue", colour, dashed: true, values: samples.map((s) => s.devices[id].load.rate / 100)}];
  }));

  const latencies = ["normal", "high"].flatMap((priority, i) => ["p50", "p99"].map((name, j) => (
    {name: `${priority} ${name}`, colour: COLOURS[i], dashed: j === 1, values: samples.map((s) => s.latency[priority][j])})));
  const powers = latencies.flatMap((line) => line.values).filter((value) => value > 0).map(Math.log10);
  const [low, high] = powers.length ? [Math.floor(Math.min(...powers)), Math.floor(Math.max(...powers)) + 1] : [-3, 0];
  drawChart("#latency", latencies, Array.from({length: high - low + 1}, (_, i) => 10 ** (low + i)),
            (value) => (Math.log10(value) - low) / (high - low), time);

  const totals = new Map();
  for (const [name, share] of samples.flatMap((s) => [...s.shares])) totals.set(name, share + (totals.get(name) ?? 0));
  const names = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a)).slice(0, NAMED_SHARES).sort();
  const shares = names.map((name, i) => ({name, colour: COLOURS[i], values: samples.map((s) => s.shares.get(name) ?? 0)}));
  const rest = samples.map((s, i) => Math.max(0, s.total - sum(shares.map((line) => line.values[i]))));
  if (rest.some((share) => share >= 0.005)) shares.push({name: "all others", colour: COLOURS.at(-1), dashed: true, values: rest});
  drawParts("#share", shares);
}

function draw(status, samples) {
  const {devices, clients, seconds} = samples.at(-1);
  find("#summary").textContent = [
    `version ${status.version}`, `pool ${mib(status.pool.used_bytes)} of ${mib(status.pool.size_bytes)}`,
    `models: ${status.models.length}`, `preemption: ${status.full_preemption ? "full" : "partial"}`].join("  ·  ");
  find("#limited").hidden = status.sees_all;
  find("main").hidden = false;
  drawCharts(samples);
  fillTable("#devices", ["Device", "Engine", "Cores", "Busy", "Running", "Waiting", "Queue depth"],
            devices.map(({name, engine, cores, busy, load}, id) =>
              [`${id}: ${name}`, engine, cores, percent(busy), load.unfinished - load.waiting, load.waiting, load.depth]));
  fillTable("#clients",
            ["Client", "Identity", "PID", "Share", "Jobs/s", "Urgent", "Waiting", "Queued", "Running", "Preempted", "Memory"],
            clients.sort((a, b) => b.share - a.share).map((c) => [
              c.name, c.identity, c.pid || "–", percent(c.share), (c.jobs / seconds).toFixed(1),
              c.jobs ? percent(c.urgent_jobs / c.jobs) : "–", c.waiting, time(c.queued_seconds / c.jobs),
              time(c.run_seconds / c.jobs), time(c.preempted_seconds / c.jobs), mib(c.block_bytes)]));
}

async function get(path) {
  const token = find("#token").value.trim();
  const response = await fetch(path, {headers: token ? {Authorization: `Bearer ${token}`} : {},
                                      cache: "no-store", signal: AbortSignal.timeout(5000)});
  find("#login").hidden = response.status !== 401;
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

function showState(text) {
  find("#state").textContent = text;
  find("#state").classList.toggle("ready", text === "ready");
}

async function watch() {
  let [before, samples] = [null, []];
  for (;;) {
    try {
      const status = await (await get("status.json")).json();
      showState(status.ready ? "ready" : "stopping");
      const sameRun = before && status.uptime_seconds > before.uptime_seconds;
      samples = sameRun ? [...samples, sampleOf(status, before)].slice(-POINTS) : [];
      if (sameRun) draw(status, samples);
      before = status;
    } catch (error) {
      showState(error.name === "Error" ? error.message : "no answer");
      before = null;
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

find("#login").onsubmit = (event) => event.preventDefault();
find("#trace").onclick = async () => {
  const href = URL.createObjectURL(await (await get("trace.json")).blob());
  Object.assign(element("a"), {href, download: "npud-trace.json"}).click();
  URL.revokeObjectURL(href);
};
watch();
