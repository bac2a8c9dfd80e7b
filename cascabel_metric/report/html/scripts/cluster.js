// Draws overlapping spans: gold above their words, predictions and chips below them.

const markOfNode = new WeakMap();

function drawCluster(cluster, characters, words, direction) {
  stack(cluster.marks.filter((mark) => !mark.isBelow));
  stack(cluster.marks.filter((mark) => mark.isBelow));
  // Only a cluster that is wholly in the other direction turns round.
  const letters = characters.slice(cluster.start, cluster.end).filter((each) => /\p{L}/u.test(each));
  const isForeign = letters.length && letters.every((each) => directionOf(each) !== direction);
  const dir = isForeign ? directionOf(letters[0]) : direction;
  const node = element("span", { className: "cluster", dir });
  for (const chunk of chunksOf(cluster, characters)) {
    node.append(drawChunk(chunk, cluster.marks.filter((mark) => overlap(mark, chunk)), words));
  }
  return node;
}

const overlap = (a, b) => a.start < b.end && b.start < a.end;

/** A grid with a column between any two edges, so that each mark spans its own words. */
function drawChunk(chunk, marks, words) {
  const within = (position) => Math.max(chunk.start, Math.min(position, chunk.end));
  const edges = [...new Set(edgesOf(marks).map(within))];
  const grid = element("span", { className: "chunk" });
  const lanesAbove = Math.max(...marks.map((mark) => (mark.isBelow ? 0 : mark.lane + 1)));
  grid.style.setProperty("--above", lanesAbove);

  function place(node, { start, end }) {
    node.style.gridColumn = [start, end].map((edge) => edges.indexOf(within(edge)) + 1).join("/");
    grid.append(node);
  }

  edges.slice(1).forEach((end, index) => {
    const column = { start: edges[index], end };
    const tint = tintOf(marks.filter((mark) => overlap(mark, column)));
    place(element("span", { className: `words ${tint}` }, ...words(column.start, end)), column);
  });
  for (const mark of marks) {
    place(drawMark(mark, mark.start >= chunk.start, mark.end <= chunk.end), mark);
  }
  return grid;
}

/** Words take the colour of the nearest hit below them, or in a profile of any hit. */
function tintOf(marks) {
  const hits = marks.filter((mark) => mark.isHit && (mark.isBelow || !mark.outcome));
  const [nearest] = hits.sort((a, b) => a.lane - b.lane);
  return nearest ? `tinted ${nearest.outcome ?? ""}` : "";
}

function drawMark(mark, opens, closes) {
  const className = mark.isBelow ? `span below ${mark.outcome}` : "span above";
  const node = element("span", { className });
  node.classList.toggle("opens", opens);
  node.classList.toggle("closes", closes);
  node.classList.toggle("aside", !mark.isHit);
  node.style.setProperty("--lane", mark.lane);
  markOfNode.set(node, mark);
  if (!opens) {
    const name = element("bdi", {}, mark.label);
    if (closes && mark.hasLabel) node.append(element("span", { className: "continued" }, "… ", name));
    return node;
  }

  const verdict = chipTexts[mark.outcome];
  const isTicked = mark.hasChip && mark.outcome === "correct";
  if (mark.hasLabel) {
    const tick = isTicked && element("span", { className: "chip tick" }, "✓");
    const name = element("bdi", {}, mark.label);
    node.append(element("span", { className: "label", dir: "ltr" }, tick, name));
    const ariaLabel = [`${mark.side} ${mark.label}`, verdict].filter(Boolean).join(", ");
    Object.assign(node, { tabIndex: 0, role: "note", ariaLabel });
  }
  if (mark.hasChip && !isTicked) node.append(element("span", { className: "chip" }, verdict));
  return node;
}

/** A predicted mention that the sentence does not hold stands after it. */
function drawUnplaced(mark) {
  const text = spanText(mark.run, mark.side, mark.index);
  const words = element("bdi", { className: `words ${tintOf([mark])}` }, text);
  const below = drawMark({ ...mark, lane: 0 }, true, true);
  const note = element("small", {}, "not in the text: ");
  const chunk = element("span", { className: "chunk" }, words, below);
  return element("span", { className: "cluster unplaced" }, note, chunk);
}
