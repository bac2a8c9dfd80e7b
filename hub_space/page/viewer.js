// The report runs in a sandbox of its own, and is downloaded from the browser's memory.
const find = (selector) => element.querySelector(selector);
let url;

function paint() {
  const { html, caption, name, refusal } = props.value ?? {};
  find(".refusal").hidden = !refusal;
  find(".refusal").textContent = refusal ?? "";
  find(".frame").hidden = !html;
  find("iframe")?.remove();
  URL.revokeObjectURL(url);
  if (!html) return;
  url = URL.createObjectURL(new Blob([html], { type: "text/html;charset=utf-8" }));
  find(".caption").textContent = caption;
  Object.assign(find("a"), { href: url, download: name });
  const title = find(".viewer").dataset.title;
  const frame = Object.assign(document.createElement("iframe"), { title, sandbox: "allow-scripts" });
  frame.srcdoc = html;
  find(".frame").append(frame);
}

watch("value", paint);
paint();
