// The heat map: one cell a node, on a canvas. Usage is lightness and, where there is room, height; health is a shape.

import { go, viewHref } from "./address.js";
import { toneOf } from "./components.js";
import { h, patch } from "./dom.js";
import { clamp, sum } from "./numbers.js";

const TITLE_PX = 22;
const AREA_HEIGHT_PX = 330;
const SHADES = 6;
const COLOURS = [
  "ink",
  "quiet",
  "paper",
  "bad",
  "warn",
  ...Array.from({ length: SHADES }, (_, shade) => `heat-${shade}`),
];
/** @type {[string, Partial<ClusterNode>][]} */
const SAMPLES = [
  ["idle", { share: 0 }],
  ["", { share: 0.2 }],
  ["", { share: 0.5 }],
  ["", { share: 0.7 }],
  ["", { share: 0.9 }],
  ["full", { share: 1 }],
  ["reserved", { share: 0.5, reserved_mb: 1 }],
  ["unhealthy or lost", { state: "LOST" }],
  ["decommissioning", { state: "DECOMMISSIONING" }],
  ["gone", { state: "SHUTDOWN" }],
  ["unknown", { share: null }],
];

export function heatMap(describe) {
  const canvas = h("canvas", {
    tabindex: 0,
    role: "application",
    "aria-label": "Heat map of nodes. Arrow keys move, and Enter opens a node.",
  });
  const [detail, ring] = [h("p.detail", { "aria-live": "polite" }), h("div.ring", { hidden: true })];
  const samples = SAMPLES.map(() => h("canvas.sample"));
  const key = h(
    "p.key",
    SAMPLES.map(([text], index) => h(text ? "span" : "span.tight", samples[index], text)),
  );
  const root = h("div.heat", { hidden: true }, detail, h("div.field", canvas, ring), key);
  /** @type {{ title: string, nodes: ClusterNode[] }[]} */
  let groups = [];
  /** @type {HeatLayout} */
  let layout;
  let chosenId;

  function draw(latest = groups) {
    groups = latest;
    root.hidden = !groups.length;
    if (root.hidden || !root.clientWidth) return;
    const style = getComputedStyle(root);
    const colours = Object.fromEntries(COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    layout = lay(groups, root.clientWidth);
    const context = contextOf(canvas, root.clientWidth, layout.height);
    Object.assign(context, { font: `12px ${style.fontFamily}`, fillStyle: colours.quiet });
    for (const { text, y } of layout.titles) context.fillText(text, 0, y);
    for (const { node, x, y } of layout.cells) paint(context, colours, node, x, y, layout.pitch - 1);
    for (const [index, [, node]] of SAMPLES.entries())
      paint(contextOf(samples[index], 11, 11), colours, { state: "RUNNING", ...node }, 0, 0, 11);
    choose(chosen());
  }

  const chosen = () => layout.cells.find(({ node }) => node.id === chosenId);
  const cellAt = (x, y) =>
    layout.cells.find((cell) => x >= cell.x && x < cell.x + layout.pitch && y >= cell.y && y < cell.y + layout.pitch);
  const open = () => chosenId && go(viewHref({ id: chosenId }));

  function choose(cell) {
    chosenId = cell?.node.id;
    ring.hidden = !cell;
    patch(
      detail,
      cell ? describe(cell.node) : h("span.quiet", "Point at a node, or move through them with the arrow keys."),
    );
    if (cell)
      Object.assign(ring.style, {
        left: `${cell.x}px`,
        top: `${cell.y}px`,
        width: `${layout.pitch - 1}px`,
        height: `${layout.pitch - 1}px`,
      });
  }

  canvas.addEventListener("pointermove", (pointer) => choose(cellAt(pointer.offsetX, pointer.offsetY)));
  canvas.addEventListener("click", (pointer) => {
    choose(cellAt(pointer.offsetX, pointer.offsetY));
    open();
  });
  canvas.addEventListener("keydown", (key) => {
    if (key.key === "Enter") return open();
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -layout.columns, ArrowDown: layout.columns }[key.key];
    if (!move) return;
    key.preventDefault();
    const index = layout.cells.findIndex(({ node }) => node.id === chosenId);
    choose(layout.cells[index < 0 ? 0 : clamp(index + move, 0, layout.cells.length - 1)]);
  });
  new ResizeObserver(() => layout?.width !== root.clientWidth && requestAnimationFrame(() => draw())).observe(root);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw());
  return { root, draw };
}

function lay(groups, width) {
  const pitch = clamp(
    Math.floor(Math.sqrt((width * AREA_HEIGHT_PX) / sum(groups, (group) => group.nodes.length))),
    8,
    22,
  );
  const columns = Math.max(Math.floor(width / pitch), 1);
  /** @type {HeatLayout} */
  const layout = { width, pitch, columns, titles: [], cells: [], height: 0 };
  for (const { title, nodes } of groups) {
    const top = layout.height + TITLE_PX;
    layout.titles.push({ text: title, y: top - 6 });
    for (const [index, node] of nodes.entries())
      layout.cells.push({ node, x: (index % columns) * pitch, y: top + Math.floor(index / columns) * pitch });
    layout.height = top + Math.ceil(nodes.length / columns) * pitch;
  }
  return layout;
}

function contextOf(canvas, width, height) {
  const pixels = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
  if (canvas.width !== pixels.width || canvas.height !== pixels.height) Object.assign(canvas, pixels);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

function paint(context, colours, node, x, y, side) {
  const fill = (colour, left = 0, top = 0, width = 1, height = 1) => {
    context.fillStyle = colours[colour];
    context.fillRect(x + left * side, y + top * side, width * side, height * side);
  };
  const stroke = (colour, ...lines) => {
    Object.assign(context, { strokeStyle: colours[colour], lineWidth: Math.max(side / 8, 1.2) });
    context.beginPath();
    for (const [x1, y1, x2, y2] of lines) {
      context.moveTo(x + x1 * side, y + y1 * side);
      context.lineTo(x + x2 * side, y + y2 * side);
    }
    context.stroke();
  };
  const tone = toneOf(node.state);
  if (tone === "bad") {
    fill("bad");
    stroke("paper", [0.2, 0.2, 0.8, 0.8], [0.2, 0.8, 0.8, 0.2]);
  } else if (tone === "waiting") {
    fill("warn");
    stroke("paper", [0.5, 0.15, 0.5, 0.85]);
  } else if (tone === "gone") {
    stroke("quiet", [0.15, 0.5, 0.85, 0.5]);
  } else if (node.share === null) {
    stroke("quiet", [0.1, 0.9, 0.9, 0.1]);
  } else {
    const shade = `heat-${node.share >= 1 ? SHADES - 1 : Math.ceil(node.share * (SHADES - 2))}`;
    const height = side < 10 ? 1 : clamp(node.share, 0.1, 1);
    if (height < 1) fill("heat-0");
    fill(shade, 0, 1 - height, 1, height);
    if (node.reserved_mb) {
      fill("paper", 0.45, 0, 0.55, 0.55);
      fill("warn", 0.55, 0, 0.45, 0.45);
    }
  }
}
