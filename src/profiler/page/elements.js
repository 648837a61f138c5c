// What all parts of the page share.

const COLOURS = {
  issuing: "#0c5c33", load: "#e69f00", result: "#56b4e9", lanes_busy: "#9bd3ae", memory_busy: "#d55e00",
  barrier: "#cc79a7", fetch: "#7a6fd0", not_picked: "#c4cad3", no_warp: "#8b95a3",
};

const byId = (id) => document.getElementById(id);
const spaced = (name) => name.replaceAll("_", " ");
const percent = (share) => `${Math.round(100 * share)}%`;
const count = (number) => Math.round(number).toLocaleString("en");

// Strings among the children become text, never markup.
function element(tag, attributes, ...children) {
  const drawn = ["svg", "line", "polyline", "circle", "text"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children) node.append(child);
  return node;
}

// `parts` are pairs of a colour's name and a share of the width.
function bar(parts) {
  const piece = ([name, share]) =>
    element("span", { style: `width:${100 * share}%;background:${COLOURS[name]}`, title: spaced(name) });
  return element("div", { class: "bar" }, ...parts.filter(([, share]) => share > 0.004).map(piece));
}
