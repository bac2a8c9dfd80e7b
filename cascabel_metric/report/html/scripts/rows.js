// A row of the list: one sentence, or the same one from two systems side by side.

function drawRow(view, { sentence, after, hits }) {
  const only = new URLSearchParams({ type: "any", sentence: sentence + 1 });
  if (kind === "comparison") only.set("system", view.run.name);
  const link = { className: "place", href: `#${only}`, title: data.places[sentence] ?? "" };
  const place = element("a", link, number(sentence + 1));
  const pane = (system, own) => drawPane(system, own, hits, view.search);
  const panes = view.change
    ? [pane(view.baseline, sentence), pane(view.run, after)]
    : [drawSentence(view.run, sentence, isAmong(hits), view.search)];
  return element("li", {}, place, element("div", { className: "panes" }, ...panes));
}

function drawPane(system, sentence, goldSpans, search) {
  const run = typicalRun(system, goldSpans[0]);
  const isHit = isAmong(goldSpans.map((index) => run.alignment.gold[index]));
  const title = element("h3", { dir: "auto" }, run.name);
  return element("div", {}, title, drawSentence(run, sentence, isHit, search));
}

const isAmong = (values) => {
  const known = new Set(values);
  return (value) => known.has(value);
};
