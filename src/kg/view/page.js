// Draws the graph and wires up search and details. Data reaches the page only as text nodes.
const [map, search, panel, totals, legend, data] =
  ["map", "search", "panel", "totals", "legend", "data"].map((id) => document.getElementById(id));
const graph = JSON.parse(data.textContent);
const nodes = graph.nodes.map((node, index) => ({ ...node, index, links: [] }));
const byKey = new Map(nodes.map((node) => [node.key, node]));
const links = graph.edges.map((edge) => ({ ...edge, src: byKey.get(edge.src), dst: byKey.get(edge.dst) }));
for (const link of links) [link.src, link.dst].forEach((end) => end.links.push(link));

const colour = (type) => `color: var(--${type})`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const day = (ts) => new Date(ts).toLocaleDateString("sv");

function set(element, attributes, ...children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, ...rest) => set(document.createElement(tag), ...rest);
const svg = (tag, ...rest) => set(document.createElementNS(map.namespaceURI, tag), ...rest);

// The end of a path says more than its start.
function label(name) {
  const letters = [...name];
  if (letters.length <= 24) return name;
  return name.includes("/") ? `…${letters.slice(-23).join("")}` : `${letters.slice(0, 23).join("")}…`;
}

function draw() {
  const counts = nodes.map((node) => Math.log(node.count));
  const least = Math.min(...counts), range = Math.max(...counts) - least || 1;
  const pen = document.createElement("canvas").getContext("2d");
  for (const node of nodes) {
    const share = (counts[node.index] - least) / range, size = 13 + 8 * share ** 2;
    pen.font = node.font = `${share > 0.6 ? 600 : 400} ${size}px system-ui, sans-serif`;
    node.w = pen.measureText(label(node.name)).width + 10;
    node.h = size + 6;
  }
  layOut(nodes, links, map.clientWidth / map.clientHeight || 1.6);
  for (const link of links) {
    const { src, dst, weight } = link;
    // Until a node is chosen, only each node's heaviest link shows.
    const strong = src.links[0] === link || dst.links[0] === link;
    link.element = map.appendChild(svg("line", {
      x1: src.x, y1: src.y, x2: dst.x, y2: dst.y,
      class: strong ? "strong" : "", "stroke-width": Math.min(3, 1 + Math.log10(weight)),
    }));
  }
  for (const node of nodes) {
    const { x, y, w, h } = node;
    node.element = map.appendChild(svg("g", { class: "node", style: colour(node.type) },
      svg("title", {}, node.name),
      svg("rect", { x: x - w / 2, y: y - h / 2, width: w, height: h, rx: 5 }),
      svg("text", { x, y, style: `font: ${node.font}` }, label(node.name))));
    node.element.onclick = () => dragged || choose(node);
  }
}

function light(chosen, near, litLinks) {
  map.classList.toggle("focused", chosen !== null);
  const [marked, lit, lines] = [chosen, [...(chosen ?? []), ...near], litLinks].map((some) => new Set(some));
  for (const node of nodes) {
    node.element.classList.toggle("chosen", marked.has(node));
    node.element.classList.toggle("lit", lit.has(node));
  }
  for (const link of links) link.element.classList.toggle("lit", lines.has(link));
}

function row(node, note) {
  const button = html("button", { style: colour(node.type) }, html("span", {}, node.name), html("small", {}, note));
  button.onclick = () => choose(node);
  return button;
}

function choose(node) {
  const other = (link) => (link.src === node ? link.dst : link.src);
  light([node], node.links.map(other), node.links);
  const [first, last] = [node.firstTs, node.lastTs].map(day);
  panel.replaceChildren(
    html("h2", { style: colour(node.type) }, node.name),
    html("small", {}, `${node.type} · ${counted(node.count, ["file", "job"].includes(node.type) ? "mention" : "prompt")}`, html("br", {}),
      first === last ? first : `${first} to ${last}`),
    html("p", {}, node.description));
  // Links are heaviest first, and stay so under each relation.
  const groups = new Map();
  for (const link of node.links) {
    const { relation } = link;
    const heading = link.src === node || relation === "mentioned with" ? `${relation} …` : `… ${relation} this`;
    groups.set(heading, [...(groups.get(heading) ?? []), row(other(link), `×${link.weight}`)]);
  }
  for (const [heading, rows] of groups) panel.append(html("h3", {}, heading), ...rows);
  panel.scrollTop = 0;
  const box = map.viewBox.baseVal;
  if (node.x < box.x || node.x > box.x + box.width || node.y < box.y || node.y > box.y + box.height) {
    look(node.x - box.width / 2, node.y - box.height / 2, box.width, box.height);
  }
}

function find() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = nodes.filter(({ name, description }) =>
    words.every((word) => `${name} ${description}`.toLowerCase().includes(word)));
  light(words.length ? found : null, [], []);
  panel.replaceChildren(
    html("h3", {}, words.length ? `${found.length} found` : "Top nodes, and their prompts"),
    ...found.map((node) => row(node, node.count.toLocaleString("en"))));
}

function look(...box) {
  map.setAttribute("viewBox", box.join(" "));
}

function fit() {
  const { x, y, width, height } = map.getBBox();
  // A small graph is not blown up to fill the window.
  const w = Math.max(width + 20, map.clientWidth / 1.3), h = Math.max(height + 20, map.clientHeight / 1.3);
  look(x + (width - w) / 2, y + (height - h) / 2, w, h);
}

let dragged = false;
map.onpointerdown = (down) => {
  dragged = false;
  const { x, y, width, height } = map.viewBox.baseVal, scale = map.getScreenCTM().a;
  map.onpointermove = (move) => {
    if (!move.buttons) return;
    const dx = move.clientX - down.clientX, dy = move.clientY - down.clientY;
    dragged ||= Math.hypot(dx, dy) > 4;
    if (dragged) look(x - dx / scale, y - dy / scale, width, height);
  };
};
window.onpointerup = () => (map.onpointermove = null);
map.onclick = (event) => event.target === map && !dragged && find();
map.onwheel = (event) => {
  event.preventDefault();
  const { x, y, width, height } = map.viewBox.baseVal, factor = event.deltaY > 0 ? 1.12 : 1 / 1.12;
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());
  look(at.x + (x - at.x) * factor, at.y + (y - at.y) * factor, width * factor, height * factor);
};
search.oninput = find;
search.onkeydown = (event) => {
  if (event.key !== "Enter") return;
  find();
  panel.querySelector("button")?.click();
};
document.onkeydown = (event) => {
  if (event.key !== "Escape") return;
  search.value = "";
  find();
  fit();
};

const total = Number(totals.dataset.nodes);
totals.append([
  counted(graph.promptCount, "prompt"),
  (total > nodes.length ? `the top ${nodes.length} of ` : "") + counted(total, "node"),
  ...(graph.updatedAt ? [`up to ${day(graph.updatedAt)}`] : []),
].join(" · "));
for (const type of [...new Set(nodes.map((node) => node.type))].sort()) {
  legend.append(html("span", { style: colour(type) }, `● ${type}`), " ");
}
draw();
fit();
find();
