// The matrix and the list of ratios. Only what is in view is in the document, so the number of
// tests makes no difference to scrolling.
const ROW = 28, HEADING = 44, COLUMN = 124, MARGIN = 200;
const board = byId("board");
// Each row has its `top`, its `heading`, and draw(first, last), which takes the columns in view.
let rows = [];
let drawn = new Map();
let drawnColumns = "";
let chosen = null;

// Names that are longer than most are cut, and their tooltips have the rest.
const nameLengths = tests.map((test) => (test.op ? "" : test.kernel).length + (test.shape ?? "").length).sort((a, b) => a - b);
const usualLength = nameLengths[Math.floor(0.9 * nameLengths.length)] ?? 0;
const labelWidth = () => Math.round(Math.min(Math.max(170, 32 + 7.3 * usualLength), 360, 0.38 * innerWidth));
const label = (text) => html("span", { class: "name", title: text }, text);

function cell(test, left, width, text) {
  return html("button", {
    class: `cell ${test.tone}`, style: `left: ${left}px; width: ${width}px`, "data-test": test.index,
    title: nameOf(test), "aria-label": `${nameOf(test)}: ${text}`, "aria-current": test === chosen,
  }, text);
}

const columnKey = (test) => `${test.kernel}\n${test.place ?? ""}`;

// One for each op, the worst first. Kernels that share few cases, as unrelated benchmarks do, make
// a flat list.
function blocksOf(some) {
  const blocks = [];
  for (const members of groupBy(some, (test) => test.op).values()) {
    const kernels = groupBy(members, (test) => test.kernel);
    const shapes = groupBy(members, (test) => test.shape).size;
    const sparse = kernels.size > 12 && (shapes === 1 || members.length < 0.3 * shapes * kernels.size);
    blocks.push({ members, flat: sparse });
  }
  const rank = (block) => block.members.reduce((least, test) => Math.min(least, TONES.indexOf(test.tone)), 3);
  return blocks.map((block) => ({ ...block, rank: rank(block) })).sort((a, b) => a.rank - b.rank);
}

function matrixRows(some) {
  const all = [];
  const left = labelWidth();
  let width = 0;
  for (const { members, flat } of blocksOf(some)) {
    const keyOf = flat ? (test) => `result\n${test.place ?? ""}` : columnKey;
    const columns = [...groupBy(members, keyOf).keys()].sort();
    const places = new Map(columns.map((key, i) => [key, i]));
    width = Math.max(width, left + COLUMN * columns.length + 12);
    const heading = {
      height: HEADING,
      draw: (first, last) => html("div", { class: "row heading" }, label(members[0].op ?? ""),
        columns.slice(first, last).map((key, i) => {
          const [kernel, place] = key.split("\n");
          return html("span", { class: "column", title: key, style: `left: ${left + COLUMN * (first + i)}px; width: ${COLUMN - 4}px` },
            html("span", {}, kernel), place && html("span", { class: "dim" }, place));
        })),
    };
    all.push(heading);
    heading.heading = heading;
    const rowName = (test) => (flat ? [test.kernel, test.shape].filter(Boolean).join(" ") : test.shape ?? "");
    for (const [name, cells] of groupBy(members, rowName)) {
      const column = (test) => places.get(keyOf(test));
      cells.sort((a, b) => column(a) - column(b));
      all.push({
        height: ROW, heading, cells, left: (test) => left + COLUMN * column(test),
        draw: (first, last) => html("div", { class: "row" }, label(name),
          cells.filter((test) => column(test) >= first && column(test) < last)
            .map((test) => cell(test, left + COLUMN * column(test), COLUMN - 4, cellText(test)))),
      });
    }
  }
  return [all, width];
}

function ratioRows(some) {
  const sorted = some.filter((test) => finite(test.ratio)).sort((a, b) => b.ratio - a.ratio);
  if (sorted.length === 0) return [[], 0];
  const width = Math.max(board.clientWidth, 680);
  const left = Math.round(0.42 * width);
  const plot = width - left - 200;
  const reach = reachOf(sorted);
  const x = ratioScale(reach, plot);
  const frame = (height, ...parts) => svg("svg", { style: `left: ${left + 184}px; top: 0; width: ${plot}px; height: ${height}px` }, parts);
  const heading = {
    height: HEADING,
    draw: () => html("div", { class: "row heading ratio", style: `--wide: ${left}px` },
      label("new time over old"), frame(HEADING, ratioAxis(reach, plot, 26))),
  };
  heading.heading = heading;
  return [[heading, ...sorted.map((test) => ({
    height: ROW, heading, cells: [test], left: () => left,
    draw: () => html("div", { class: `row ratio ${test.tone}`, style: `--wide: ${left}px` }, label(nameOf(test)),
      cell(test, left, 176, times(test.ratio) + interval(test.low, test.high, 2)),
      frame(ROW, ratioMarks(test, x, ROW / 2, ROW))),
  }))], width];
}

function rowAt(y) {
  let [low, high] = [0, rows.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (rows[middle].top <= y) low = middle;
    else high = middle - 1;
  }
  return low;
}

function drawBoard() {
  if (rows.length === 0) return;
  // In steps of eight columns, so that most sideways scrolling redraws nothing.
  const first = 8 * Math.floor(board.scrollLeft / COLUMN / 8);
  const last = first + 8 + Math.ceil(board.clientWidth / COLUMN);
  const stale = drawnColumns !== `${first} ${last}`;
  drawnColumns = `${first} ${last}`;
  const from = rowAt(board.scrollTop - MARGIN);
  const to = rowAt(board.scrollTop + board.clientHeight + MARGIN);
  for (const [index, element] of drawn) {
    if (!stale && index >= from && index <= to) continue;
    element.remove();
    drawn.delete(index);
  }
  // From the bottom up, so that the document keeps the order of the rows.
  for (let index = to; index >= from; --index) {
    if (drawn.has(index)) continue;
    const element = rows[index].draw(first, last);
    element.style.top = `${rows[index].top}px`;
    byId("sheet").insertBefore(element, drawn.get(index + 1) ?? null);
    drawn.set(index, element);
  }
  byId("pinned").replaceChildren(rows[rowAt(board.scrollTop)].heading.draw(first, last));
}

function layOut(some, view) {
  let width;
  [rows, width] = view === "Ratios" ? ratioRows(some) : matrixRows(some);
  let top = 0;
  for (const row of rows) {
    row.top = top;
    top += row.height;
  }
  drawn = new Map();
  board.style.setProperty("--label", `${labelWidth()}px`);
  byId("pinned").replaceChildren();
  byId("sheet").replaceChildren(rows.length ? "" : html("div", { class: "empty" }, "No test matches."));
  byId("sheet").style.height = `${top}px`;
  byId("sheet").style.minWidth = byId("pinned").style.minWidth = `${width}px`;
  drawBoard();
}

function reveal(test) {
  const row = rows.find((each) => each.cells?.includes(test));
  if (!row) return;
  if (row.top < board.scrollTop + HEADING || row.top + ROW > board.scrollTop + board.clientHeight) {
    board.scrollTop = row.top - board.clientHeight / 2;
  }
  const left = row.left(test) - board.scrollLeft;
  if (left < labelWidth() || left + COLUMN > board.clientWidth) board.scrollLeft = row.left(test) - labelWidth();
  drawBoard();
}

function choose(test) {
  chosen = test;
  for (const button of board.querySelectorAll(".cell")) {
    button.setAttribute("aria-current", Number(button.dataset.test) === test.index);
  }
  showDetail(test);
}

// The test that an arrow key leads to.
function neighbour(test, key) {
  const index = rows.findIndex((row) => row.cells?.includes(test));
  if (index < 0) return undefined;
  const { cells, left } = rows[index];
  const across = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (across) return cells[cells.indexOf(test) + across];
  const step = { ArrowUp: -1, ArrowDown: 1 }[key];
  const row = rows[index + step]?.cells ? rows[index + step] : rows[index + 2 * step];
  const distance = (other) => Math.abs(row.left(other) - left(test));
  return row?.cells.reduce((best, other) => (distance(other) < distance(best) ? other : best));
}
