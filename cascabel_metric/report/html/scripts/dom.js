// The scripts are joined into one module, in the order that document.py gives.

const byId = (id) => document.getElementById(id);

/** Strings among the children become text, so that nothing of the user's is ever parsed. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

const number = (value) => value.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Replaces a node's children, and keeps the focus at the same place among them. */
function refill(node, children) {
  const focused = [...node.children].indexOf(document.activeElement);
  node.replaceChildren(...children);
  node.children[focused]?.focus();
}
