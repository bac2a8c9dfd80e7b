const find = (selector) => element.querySelector(selector);
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);
const copy = (value) => JSON.parse(JSON.stringify(value));
let sentence = copy(props.value);
// Setting `props.value` would make Gradio restore the markup under the visitor's cursor.
window.editedSentence = () => copy(sentence);

function column(word, index) {
  const selects = ["gold", "predicted"].map((side) => {
    const select = made("select", { name: side, ariaLabel: `${side} tag of ${word}` });
    select.append(...props.tags.map((tag) => new Option(tag)));
    select.value = select.dataset.tag = sentence[side][index];
    select.oninput = () => {
      sentence[side][index] = select.dataset.tag = select.value;
      send();
    };
    return select;
  });
  const box = made("div");
  box.append(made("bdi", { textContent: word }), ...selects);
  return box;
}

function paint() {
  const sides = made("div", { className: "sides" });
  sides.append(...["", "Gold", "Predicted"].map((textContent) => made("span", { textContent })));
  find(".words").replaceChildren(sides, ...sentence.words.map(column));
  mark();
}

function mark() {
  element.querySelectorAll("[name=predicted]").forEach((select, index) => {
    select.classList.toggle("wrong", select.value !== sentence.gold[index]);
  });
}

function send() {
  mark();
  trigger("input");
}

// Words keep their tags while others are typed around them.
find(".sentence").oninput = (event) => {
  const words = event.target.value.split(/\s+/).filter(Boolean);
  const isInPlace = words.length === sentence.words.length;
  const from = words.map((word, index) => (isInPlace ? index : sentence.words.indexOf(word)));
  const tags = (side) => from.map((index) => sentence[side][index] ?? "O");
  sentence = { words, gold: tags("gold"), predicted: tags("predicted") };
  paint();
  send();
};

find(".presets").onclick = (event) => {
  if (!event.target.matches("button")) return;
  sentence = copy(props.presets[event.target.value]);
  find(".sentence").value = sentence.words.join(" ");
  paint();
  send();
};

find(".sentence").value = sentence.words.join(" ");
paint();
