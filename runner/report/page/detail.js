// The panel about one test.
const sameTest = groupBy(tests, (test) => test.id);

const section = (title, ...parts) => parts.flat(Infinity).some(Boolean) && [html("h3", {}, title), parts];

function table(header, rows) {
  const line = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  rows = rows.filter(Boolean);
  return rows.length > 0 && html("table", {}, header && line("th", header), rows.map((row) => line("td", row)));
}

const verdictBadge = (test) =>
  html("span", { class: `badge ${verdictTone(test)}` }, [test.verdict, test.cause].filter(Boolean).join(" "));

function changesOf(test) {
  const rows = (test.changes ?? []).map((change) => [
    html("span", { class: `badge ${CHANGE_TONES[change.kind]}` }, data.kinds[change.kind]),
    (change.subject ? change.subject + ": " : "") + [change.before, change.after].filter(Boolean).join(" → "),
  ]);
  const differs = [...(test.differs ?? []), ...(test.changes && test.old ? data.differs ?? [] : [])];
  return data.compared && section("Against the baseline", table(null, rows),
    differs.map((text) => html("p", { class: "dim" }, "differs: " + text)));
}

function errorsOf(test) {
  return (test.outputs ?? []).filter((output) => output.rows).map((output) =>
    section(`Errors in ${output.name}, ${count(output.rows)} × ${count(output.columns)}`,
      output.map ? heatMap(output)
        : html("p", { class: "dim" }, "The page has no room for so many maps. Make one of fewer tests with assay report -k.")));
}

function timeOf(test) {
  if (!finite(test.ns)) return false;
  const rate = (amount, unit) => finite(amount) && `${figure(amount / test.ns)} ${unit}`;
  const rates = [rate(test.flops, "GFLOP/s"), rate(test.bytes, "GB/s")].filter(Boolean).join(", ");
  const method = [test.threads && `${test.threads} thread${test.threads > 1 ? "s" : ""}`, test.cache && `${test.cache} cache`];
  const before = test.againstNs ?? test.old?.ns;
  const strips = [["old", test.old, "skip"], [test.old ? "new" : "", test, test.tone]]
    .filter(([, side]) => side?.samples && finite(side.ns) && side.ns > 0);
  return [
    section("Time",
      table(null, [
        ["median", duration(test.ns)],
        before && [test.against ?? "baseline", duration(before)],
        test.ratio && ["ratio", times(test.ratio) + interval(test.low, test.high)],
        test.speedup && [`speedup over ${test.over}`, times(test.speedup, 2) + interval(test.speedupLow, test.speedupHigh, 2)],
        rates && ["rate", rates],
        test.firstNs && ["Prepare, first call", `${duration(test.prepareNs ?? 0)}, ${duration(test.firstNs)}`],
        test.peakBytes && ["peak memory", `${figure(test.peakBytes / 2 ** 20)} MiB`],
        method.some(Boolean) && ["measured with", method.filter(Boolean).join(", ")],
      ])),
    finite(test.ratio) && section(test.pairs ? "Ratio, and a dot for each pair of processes" : "Ratio", ratioChart(test)),
    strips.length > 0 && section("Samples, and their median", samplesChart(strips)),
  ];
}

function historyOf(test) {
  return [["Time", "ns", duration], ["Worst error / limit", "error", figure]].map(([name, key, format]) =>
    test.history?.some((point) => finite(point[key])) &&
      section(`${name} over ${count(test.history.length)} runs`, historyChart(test.history, key, format)));
}

function countersOf(test) {
  const [now, old] = [new Map(test.counters), new Map(test.old?.counters)];
  const names = [...new Set([...now.keys(), ...old.keys()])];
  return section("Counters", table(test.old && ["", "old", "new"],
    names.map((name) => (test.old ? [name, old.get(name), now.get(name)] : [name, now.get(name)]))));
}

const worstError = (test) => (test.outputs ?? []).map((output) => figure(output.error ?? 0)).join(", ");

function hardwareOf(test) {
  const all = sameTest.get(test.id);
  return all.length > 1 && section("On each kind of hardware",
    table(["hardware", "verdict", "median", "error / limit"], all.slice(0, 100).map((each) => [
      each.place ?? "cpu", each.verdict && verdictBadge(each),
      duration(each.ns) + (each.ratio ? `, ${times(each.ratio, 2)}` : ""), worstError(each)])));
}

function reproOf(test) {
  if (!test.repro) return false;
  const command = html("pre", { id: "repro" }, test.repro);
  const copy = html("button", { class: "copy" }, "Copy");
  copy.onclick = () => {
    getSelection().selectAllChildren(command);
    navigator.clipboard?.writeText(test.repro).then(() => (copy.textContent = "Copied"), () => {});
  };
  return section("Repeat it", command, copy);
}

function showDetail(test) {
  byId("detail").replaceChildren(html("div", {},
    html("h2", {}, nameOf(test)),
    test.verdict && verdictBadge(test),
    test.message && html("p", {}, test.message.replaceAll("; ", "\n")),
    [...(test.costs ?? []), ...(test.notes ?? []), ...(test.entries ?? [])].map((note) => html("p", { class: "dim" }, note)),
    changesOf(test), errorsOf(test), historyOf(test), timeOf(test), hardwareOf(test), countersOf(test),
    section("Model", test.model && html("pre", { class: "columns" }, test.model)),
    section("Kernel", table(null, [
      test.outputs && ["worst error / limit", worstError(test)],
      test.config && ["algorithm", test.config],
      test.traits && ["declares", test.traits.join(", ")],
    ])),
    section("What it printed", test.output && html("pre", {}, test.output)),
    reproOf(test)));
  byId("detail").scrollTop = 0;
}
