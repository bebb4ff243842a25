"use strict";
// Gives each node, which has a width `w` and a height `h`, a centre `x`, `y`. Related nodes lie
// near each other, no two overlap, and the same graph always gets the same picture.
function layOut(nodes, links, aspect) {
  const area = nodes.reduce((sum, node) => sum + (node.w + 8) * (node.h + 6), 0) * 1.42;
  const height = Math.sqrt((area + Math.max(0, 400000 - area) / 2) / aspect);
  const width = height * aspect;
  attract(nodes, links);
  spread([...nodes], -width / 2, -height / 2, width, height);
  separate(nodes, width, height);
}

// Springs along the links, and a push between every pair.
function attract(nodes, links) {
  nodes.forEach((node, index) => {
    node.x = Math.sqrt(index + 1) * Math.cos(index * 2.4);
    node.y = Math.sqrt(index + 1) * Math.sin(index * 2.4);
  });
  const rounds = Math.max(10, Math.min(250, 2e7 / nodes.length ** 2));
  for (let round = 0; round < rounds; round++) {
    const forces = nodes.map((node) => ({ x: -0.02 * node.x, y: -0.02 * node.y }));
    const pull = (a, b, strength) => {
      const x = (b.x - a.x) * strength, y = (b.y - a.y) * strength;
      forces[a.index].x += x; forces[a.index].y += y;
      forces[b.index].x -= x; forces[b.index].y -= y;
    };
    for (const a of nodes) {
      for (let other = 0; other < a.index; other++) {
        const b = nodes[other];
        pull(a, b, -0.1 / ((a.x - b.x) ** 2 + (a.y - b.y) ** 2 + 0.01));
      }
    }
    // A hub's links pull less, or it would gather the whole graph into one ball.
    for (const { src, dst, weight } of links) {
      pull(src, dst, Math.sqrt(weight / (src.links.length * dst.links.length)));
    }
    const step = 2 * (1 - round / rounds);
    nodes.forEach((node, index) => {
      const { x, y } = forces[index];
      const scale = Math.min(1, step / Math.hypot(x, y));
      node.x += x * scale;
      node.y += y * scale;
    });
  }
}

// Halves the nodes and the box together, so that neighbours stay and crowds and gaps go.
function spread(nodes, left, top, width, height) {
  if (nodes.length <= 1) {
    for (const node of nodes) Object.assign(node, { x: left + width / 2, y: top + height / 2 });
    return;
  }
  const across = width > 2.5 * height;
  nodes.sort((a, b) => (across ? a.x - b.x : a.y - b.y));
  const size = (some) => some.reduce((sum, node) => sum + node.w * node.h, 0);
  const first = nodes.slice(0, nodes.length >> 1), rest = nodes.slice(first.length);
  const share = size(first) / size(nodes);
  const [x, y] = across ? [width * share, 0] : [0, height * share];
  spread(first, left, top, x || width, y || height);
  spread(rest, left + x, top + y, width - x, height - y);
}

// Each node, widest first, takes the nearest free place on a spiral around where it wants to be.
function separate(nodes, width, height) {
  const placed = [];
  for (const node of [...nodes].sort((a, b) => b.w - a.w)) {
    const { x, y } = node;
    const touches = (other) =>
      Math.abs(other.x - node.x) < (other.w + node.w) / 2 + 4 &&
      Math.abs(other.y - node.y) < (other.h + node.h) / 2 + 3;
    // The box gives way slowly, so a crowded one grows a rim and no outliers.
    const outside = (slack) =>
      Math.abs(node.x) > (width - node.w) / 2 + slack || Math.abs(node.y) > height / 2 + slack;
    for (let turn = 1; outside(turn / 60) || placed.some(touches); turn++) {
      node.x = x + 4 * Math.sqrt(turn) * Math.cos(turn * 2.4);
      node.y = y + 2.5 * Math.sqrt(turn) * Math.sin(turn * 2.4);
    }
    placed.push(node);
  }
}
