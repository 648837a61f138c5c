// What all parts of the page share.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { states: STATES, stages: STAGES } = data.legend;
const COLOURS = Object.fromEntries(STATES.map(({ name, colour }) => [name, colour]));
const MEANINGS = Object.fromEntries(STATES.map(({ name, meaning }) => [name, meaning]));

const spaced = (name) => name.replaceAll("_", " ");
const explained = (name) => `${spaced(name)}: ${MEANINGS[name]}`;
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
    element("span", { style: `width:${100 * share}%;background:${COLOURS[name]}`, title: explained(name) });
  return element("div", { class: "bar" }, ...parts.filter(([, share]) => share > 0.004).map(piece));
}

function showLegend(id, entries) {
  const item = ({ name, colour, meaning }) =>
    element("li", {}, element("i", { style: `background:${colour}` }), element("b", {}, spaced(name)), ` ${meaning}`);
  byId(id).replaceChildren(...entries.map(item));
}
