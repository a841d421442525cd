// The data, and how one test is named and coloured. Text from the results only ever becomes a
// text node or an attribute's value, never markup.
const data = JSON.parse(document.getElementById("data").textContent);
const tests = data.tests ?? [];
const byId = (id) => document.getElementById(id);

// In the order of Change in runner/verdict/comparison.h.
const CHANGE_TONES = ["bad", "bad", "bad", "warn", "good", "good", "good", "skip", "warn", "warn"];
const [BROKEN, , LESS_ACCURATE, COUNTER, FIXED, , ADDED, REMOVED, FAILED_BEFORE] = CHANGE_TONES.keys();
const TONES = ["bad", "warn", "good", "pass", "skip"];

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const count = (n) => n.toLocaleString("en");
const finite = (value) => typeof value === "number";
const figure = (value) => (finite(value) ? String(Number(value.toPrecision(3))) : String(value));
const times = (ratio, digits = 3) => (finite(ratio) ? ratio.toFixed(digits) : ratio) + "×";

function duration(ns) {
  if (!finite(ns)) return "";
  for (const unit of ["ns", "µs", "ms"]) {
    if (ns < 999.5) return `${ns.toPrecision(3)} ${unit}`;
    ns /= 1000;
  }
  return `${figure(ns)} s`;
}

function interval(low, high, digits = 3) {
  return finite(low) && finite(high) ? ` (${low.toFixed(digits)} to ${high.toFixed(digits)})` : "";
}

function verdictTone(test) {
  if (test.fails) return "bad";
  if (test.verdict === "PASS") return "pass";
  return test.verdict === "SKIP" || !test.verdict ? "skip" : "warn";
}

function toneOf(test) {
  if (test.fails || !test.changes) return verdictTone(test);
  const tone = CHANGE_TONES[test.changes[0].kind];
  return tone === "bad" ? "warn" : tone;
}

// The filters that select a test.
function kindsOf(test) {
  if (data.compared && test.changes) return [...new Set(test.changes.map((c) => data.kinds[c.kind]))];
  if (!data.compared || test.verdict === "SKIP") return [test.verdict ?? "NOT_JUDGED"];
  return [test.cause === "NOT_COMPARABLE" ? "not comparable" : "unchanged"];
}

function failureText(test) {
  // Another tool's error has only its name.
  const named = !test.op && test.cause === "KERNEL_ERROR" && test.message;
  return "✕ " + (named || (test.cause ?? test.verdict).toLowerCase().replaceAll("_", " "));
}

// What a cell says. Its colour is never the only sign.
function cellText(test) {
  const change = test.changes?.[0];
  const kind = data.compared ? change?.kind : undefined;
  if (kind === COUNTER && change.subject) return `${change.before} → ${change.after}`;
  if (kind === BROKEN && test.fails) return failureText(test);
  if ([LESS_ACCURATE, FIXED, ADDED, REMOVED].includes(kind)) return data.kinds[kind];
  if (test.ratio && !test.against && test.verdict !== "FAIL") {
    const sign = { bad: "▲ ", good: "▼ ", warn: "? " }[test.tone] ?? "";
    return sign + times(test.ratio, 2);
  }
  if (test.verdict === "SKIP") return test.cause === "DECLINED" ? "declined" : "skipped";
  if (test.fails) return failureText(test);
  if (test.verdict === "PASS") return duration(test.ns) || (test.counters?.length === 1 ? test.counters[0][1] : "✓");
  if (test.verdict === "INCONCLUSIVE")
    return "? " + (["WEAK", "SAMPLED"].includes(test.cause) ? test.cause.toLowerCase() : duration(test.ns));
  return kind === FAILED_BEFORE ? "failed before" : (test.verdict ?? "").toLowerCase();
}

const nameOf = (test) => test.id + (test.place ? " on " + test.place : "");

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

tests.forEach((test, index) => {
  test.index = index;
  test.tone = toneOf(test);
  test.kinds = kindsOf(test);
  test.text = `${nameOf(test)} ${test.cause ?? ""}`.toLowerCase();
});
