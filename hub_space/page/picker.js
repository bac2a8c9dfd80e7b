// Files stay in the browser, and go with each request that needs them.
const find = (selector) => element.querySelector(selector);
const size = (files) => files.reduce((bytes, file) => bytes + file.size, 0);
const chosen = (window.chosenBytes ??= new Map()); // of every picker, for the limit on them all
let problem = "";

function paint() {
  const names = props.value.map((file) => file.name).join(", ");
  find(".chosen").textContent = problem || names || find(".chosen").dataset.hint;
  find(".picker").dataset.state = problem ? "refused" : names ? "filled" : "empty";
  find("button").textContent = names ? "Clear" : "Choose";
  find("button").disabled = !names;
}

const encoded = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(",").pop() });
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });

async function take(files) {
  const limit = find(".picker").dataset.megabytes;
  chosen.set(element, { size: size(files) });
  problem = size([...chosen.values()]) > limit * 1e6 ? `Over the limit of ${limit} MB in all` : "";
  const read = await Promise.all(problem ? [] : files.map(encoded)).catch(() => {
    problem = "That cannot be read. Choose files, not a folder";
  });
  if (problem) chosen.delete(element);
  find("input").value = "";
  props.value = read ?? [];
  paint();
}

element.addEventListener("change", (event) => take([...event.target.files]));
element.addEventListener("click", (event) => event.target.matches("button") && take([]));
// Gradio restores the markup whenever the value changes.
new MutationObserver(() => find(".picker").dataset.state || paint()).observe(element, {
  attributeFilter: ["data-state"],
  subtree: true,
});
paint();
