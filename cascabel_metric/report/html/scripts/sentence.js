// Draws a sentence: its direction, its plain words, and the clusters of spans among them.

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/gu;
const DIRECTION_MARKS = { ltr: "\u200e", rtl: "\u200f" };
const FIRST_SHOWN = 1500;
const MORE_SHOWN = 20000;

/** That of most letters, since a sentence may well open with a foreign name. */
function directionOf(text, otherwise = "ltr") {
  const letters = text.match(/\p{L}/gu)?.join("");
  if (!letters) return otherwise;
  return 2 * (letters.match(RIGHT_TO_LEFT)?.length ?? 0) > letters.length ? "rtl" : "ltr";
}

/** A long document starts as an excerpt around its first hit, which buttons extend. */
function drawSentence(run, sentence, isHit, search) {
  const characters = charactersOf(run.text, sentence);
  const marks = marksOf(run, sentence, isHit);
  const clusters = clustersOf(marks.filter((mark) => mark.end > mark.start));
  const dir = directionOf(run.text.sentences[sentence]);
  const node = element("p", { className: "sentence", dir });
  const found = occurrences(characters, search);
  const words = (from, to) => drawWords(characters, from, to, found);

  function draw(from, to) {
    node.replaceChildren();
    const shown = clusters.filter(({ start, end }) => end > from && start < to);
    let position = Math.max(0, Math.min(from, shown[0]?.start ?? from));
    if (position) node.append(drawMore(position, () => draw(from - MORE_SHOWN, to)));
    for (const cluster of shown) {
      const drawn = drawCluster(cluster, characters, words, dir);
      // A box has no direction of its own, and would fall out of a foreign phrase around it.
      const edge = drawn.dir === dir ? "" : DIRECTION_MARKS[drawn.dir];
      node.append(...words(position, cluster.start), edge, drawn, edge);
      position = cluster.end;
    }
    node.append(...words(position, to));
    const left = characters.length - Math.max(position, to);
    if (left > 0) node.append(drawMore(left, () => draw(from, to + MORE_SHOWN)));
    for (const mark of marks) if (mark.end === mark.start) node.append(drawUnplaced(mark));
  }

  const first = found.indexOf(1) + 1 || (marks.find((mark) => mark.isHit)?.start ?? 0);
  const from = Math.max(0, Math.min(first - FIRST_SHOWN / 5, characters.length - FIRST_SHOWN));
  draw(from, from + FIRST_SHOWN);
  return node;
}

function drawMore(count, onclick) {
  const text = `… ${counted(count, "more character")}`;
  return element("button", { className: "more", type: "button", onclick }, text);
}

/** Whether each character is part of what was searched for. */
function occurrences(characters, search) {
  const found = new Uint8Array(characters.length);
  const sought = folded(search ?? "");
  if (!sought) return found;
  const parts = characters.map((each) => (each === HAIR_SPACE ? "" : each.toLowerCase()));
  const owner = parts.flatMap((part, index) => Array(part.length).fill(index));
  const text = parts.join("");
  for (let at = text.indexOf(sought); at >= 0; at = text.indexOf(sought, at + 1)) {
    found.fill(1, owner[at], owner[at + sought.length - 1] + 1);
  }
  return found;
}

function drawWords(characters, from, to, found) {
  const nodes = [];
  to = Math.min(to, characters.length);
  for (let end = from; from < to; from = end) {
    while (end < to && found[end] === found[from]) end++;
    const text = characters.slice(from, end).join("").replace(/[\t-\r]/g, " ");
    nodes.push(found[from] ? element("mark", {}, text) : text);
  }
  return nodes;
}
