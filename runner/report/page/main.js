// The header, the filters and the address.
const state = { view: "Matrix", kinds: new Set() };

// Every word must be in the name or the cause. One with a * must match the whole id, as for -k.
function matcher(query) {
  const rules = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    if (!word.includes("*")) return (test) => test.text.includes(word);
    const parts = word.split("*");
    const last = parts.pop();
    return (test) => {
      const id = test.id.toLowerCase();
      let at = 0;
      for (const part of parts) {
        at = id.indexOf(part, at);
        if (at < 0) return false;
        at += part.length;
      }
      return id.startsWith(parts[0]) && id.endsWith(last) && id.length - last.length >= at;
    };
  });
  return (test) => rules.every((rule) => rule(test));
}

function update() {
  const matches = matcher(byId("search").value);
  const some = tests.filter((test) =>
    (state.kinds.size === 0 || test.kinds.some((kind) => state.kinds.has(kind))) && matches(test));
  byId("shown").textContent = `${count(some.length)} of ${count(tests.length)}`;
  for (const button of byId("views").children) button.setAttribute("aria-pressed", button.textContent === state.view);
  for (const button of byId("chips").children) button.setAttribute("aria-pressed", state.kinds.has(button.dataset.kind));
  layOut(some, state.view);
}

function refilter() {
  board.scrollTo(0, 0);
  update();
}

function showHeader() {
  const tone = { PASS: "pass", FAIL: "bad" }[data.verdict] ?? "warn";
  byId("headline").append(html("span", { class: `badge ${tone}` }, data.verdict), " ", data.counts);
  const facts = [data.baseline && `against ${data.baseline}`, ...(data.hardware ?? []), data.started, `fingerprint ${data.fingerprint}`];
  fill(byId("about"), {}, [
    (data.gaps ?? []).map((gap) => html("div", {}, html("b", {}, "Unchecked: "), gap)),
    html("div", {}, facts.filter(Boolean).join(" · ")),
    data.differs && html("div", {}, html("b", {}, "Differs from the baseline: "), data.differs.join(" · ")),
    (data.notes ?? []).map((note) => html("div", {}, note)),
  ]);
}

function showFilters() {
  for (const view of tests.some((test) => finite(test.ratio)) ? ["Matrix", "Ratios"] : []) {
    byId("views").appendChild(html("button", {}, view)).onclick = () => {
      state.view = view;
      refilter();
    };
  }
  const kinds = groupBy(tests.flatMap((test) => test.kinds.map((kind) => [kind, test])), ([kind]) => kind);
  const chips = [...kinds].map(([kind, members]) => {
    const change = data.kinds.indexOf(kind);
    const tone = change >= 0 ? CHANGE_TONES[change] : members[0][1].tone;
    return { kind, tone, size: members.length, rank: change >= 0 ? change : 100 + TONES.indexOf(tone) };
  });
  for (const { kind, tone, size } of chips.sort((a, b) => a.rank - b.rank)) {
    const chip = html("button", { class: tone, "data-kind": kind }, `${kind} ${count(size)}`);
    byId("chips").appendChild(chip).onclick = () => {
      if (!state.kinds.delete(kind)) state.kinds.add(kind);
      refilter();
    };
  }
}

const anchorOf = (test) => "#" + encodeURIComponent(nameOf(test));

function pick(test) {
  choose(test);
  try {
    history.replaceState(null, "", anchorOf(test));
  } catch {
    // A sandboxed frame may not change its address.
  }
}

// The test that the address names, or else the worst.
function openFirst() {
  const rank = (test) => 100 * TONES.indexOf(test.tone) + (test.changes?.[0].kind ?? 99);
  const named = location.hash && tests.find((test) => anchorOf(test) === location.hash);
  const test = named || tests.reduce((worst, other) => (rank(other) < rank(worst) ? other : worst), tests[0]);
  if (!test) return;
  choose(test);
  reveal(test);
}

board.addEventListener("scroll", drawBoard);
board.addEventListener("click", (event) => {
  const button = event.target.closest(".cell");
  if (button) pick(tests[button.dataset.test]);
});
board.addEventListener("keydown", (event) => {
  const button = event.target.closest(".cell");
  if (!button || !event.key.startsWith("Arrow")) return;
  event.preventDefault();
  const next = neighbour(tests[button.dataset.test], event.key);
  if (!next) return;
  pick(next);
  reveal(next);
  board.querySelector(`[data-test="${next.index}"]`)?.focus({ preventScroll: true });
});
byId("search").addEventListener("input", refilter);
addEventListener("resize", update);
addEventListener("hashchange", openFirst);

showHeader();
showFilters();
update();
openFirst();
