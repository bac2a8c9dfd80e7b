// A span's attributes, on hover and on focus.

const tooltip = byId("tooltip");
let described = null;

function attributesOf({ run, side, index }) {
  const { score, attributes } = run[side];
  const known = attributes.filter(({ bucket }) => bucket[index] >= 0);
  const valueOf = ({ buckets, bucket, value }) => value?.[index] ?? buckets[bucket[index]];
  const pairs = known.map((attribute) => [attribute.name, valueOf(attribute)]);
  return typeof score?.[index] === "number" ? [["confidence", score[index]], ...pairs] : pairs;
}

function describe(node) {
  described?.removeAttribute("aria-describedby");
  described = node;
  tooltip.hidden = !node;
  if (!node) return;
  const mark = markOfNode.get(node);
  const { side, label, outcome } = mark;
  const chip = outcome && element("span", { className: `chip ${outcome}` }, chipTexts[outcome]);
  const entry = ([name, value]) => [element("dt", {}, name), element("dd", {}, value)];
  tooltip.replaceChildren(
    element("b", { dir: "auto" }, spanText(mark.run, side, mark.index)),
    element("p", {}, element("span", {}, `${side} `, element("bdi", {}, label)), chip),
    element("dl", {}, ...attributesOf(mark).flatMap(entry)),
  );
  node.setAttribute("aria-describedby", tooltip.id);
  placeBeside(node.closest(".chunk").getBoundingClientRect());
}

/** Below the box if it fits there, else above it, and always within the window. */
function placeBeside(box) {
  const gap = 8;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const fitsBelow = box.bottom + height + 2 * gap < innerHeight;
  const top = fitsBelow ? box.bottom + gap : box.top - height - gap;
  const left = Math.min(box.left, document.documentElement.clientWidth - width - gap);
  tooltip.style.top = `${Math.max(gap, top)}px`;
  tooltip.style.left = `${Math.max(gap, left)}px`;
}

/** Words stand for the first span over them. */
function spanAt(target) {
  if (!target.closest?.("#rows")) return null;
  const words = target.closest(".words");
  if (!words) return target.closest(".span");
  const column = Number(words.style.gridColumnStart);
  const covers = ({ style }) =>
    Number(style.gridColumnStart) <= column && column < Number(style.gridColumnEnd);
  return [...words.parentNode.querySelectorAll(".span")].find(covers) ?? null;
}

addEventListener("pointerover", ({ target }) => describe(spanAt(target)));
addEventListener("focusin", ({ target }) => describe(spanAt(target)));
addEventListener("focusout", () => describe(null));
addEventListener("keydown", ({ key }) => key === "Escape" && describe(null));
// Moving the focus may scroll, and the tooltip then follows it.
addEventListener("scroll", () => describe(described?.matches(":focus") ? described : null), true);
