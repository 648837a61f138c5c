// Each warp slot over time. A frame costs a search for each pixel, however long the launch was.

const GUTTER = 56, AXIS = 18, PIPELINE_ROWS = 16, PIPELINE_ROW = 15;

// The columns that `html.rs` packs, with `issued` as a time again, and each warp's range of rows.
async function unpack(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const words = new Uint32Array(await new Response(inflated).arrayBuffer());
  const names = ["warp", "pc", "mask", "stall", "issued", "waited", "buffered", "collecting", "executing"];
  const rows = words.length / names.length;
  const table = Object.fromEntries(names.map((name, n) => [name, words.subarray(n * rows, (n + 1) * rows)]));
  const warps = [];
  for (let row = 0; row < rows; row++) {
    if (row > 0 && table.warp[row] === table.warp[row - 1]) table.issued[row] += table.issued[row - 1];
    else warps.push({ slot: table.warp[row], first: row });
    warps.at(-1).end = row + 1;
  }
  return { ...table, warps };
}

function context(canvas, height) {
  const scale = window.devicePixelRatio;
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [canvas.clientWidth * scale, height * scale];
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.font = "11px ui-monospace, monospace";
  return pen;
}

class Timeline {
  constructor(launch, stalls, table) {
    Object.assign(this, { launch, stalls, table, canvas: byId("timeline"), chosen: table.warps[0] });
    this.rowHeight = Math.max(9, Math.min(34, Math.floor(440 / table.warps.length)));
    this.listen();
  }

  get width() { return this.canvas.clientWidth - GUTTER; }
  x(cycle) { return GUTTER + (cycle - this.from) * this.width / this.span; }
  cycleAt(x) { return this.from + (x - GUTTER) * this.span / this.width; }

  // The warp's first instruction that issues in this cycle or later.
  find({ first, end }, cycle) {
    while (first < end) {
      const middle = (first + end) >>> 1;
      if (this.table.issued[middle] + 1 <= cycle) first = middle + 1;
      else end = middle;
    }
    return first;
  }

  show(from, span) {
    const cycles = this.launch.timeline_cycles;
    this.span = Math.min(Math.max(span, 16), Math.max(cycles, 1));
    this.from = Math.max(0, Math.min(from, cycles - this.span));
    const cut = this.launch.truncated ? "; its end was not recorded" : "";
    byId("range").textContent = `cycles ${count(this.from)} to ${count(this.from + this.span)}${cut}`;
    const pen = context(this.canvas, AXIS + this.rowHeight * this.table.warps.length);
    this.drawAxis(pen);
    this.table.warps.forEach((warp, n) => this.drawWarp(pen, warp, AXIS + n * this.rowHeight));
    this.drawPipeline();
  }

  zoom(factor, x) {
    const span = Math.max(this.span * factor, 16);
    this.show(this.cycleAt(x) - (x - GUTTER) * span / this.width, span);
  }

  drawAxis(pen) {
    const least = this.span * 90 / this.width, decade = 10 ** Math.max(0, Math.floor(Math.log10(least)));
    const step = [1, 2, 5, 10].map((it) => it * decade).find((it) => it >= least);
    pen.fillStyle = "#5b6675";
    for (let cycle = Math.ceil(this.from / step) * step; cycle <= this.from + this.span; cycle += step) {
      pen.fillRect(this.x(cycle), 2, 1, AXIS - 4);
      pen.fillText(count(cycle), this.x(cycle) + 3, 11);
    }
  }

  // A column of pixels shows what the warp did at its middle. An issue fills only its active lanes.
  drawWarp(pen, warp, top) {
    const { issued, waited, stall, mask } = this.table, height = this.rowHeight - 1;
    pen.fillStyle = warp === this.chosen ? "#0072b2" : "#5b6675";
    pen.fillText(`${warp === this.chosen ? "▸" : " "}warp ${warp.slot}`, 0, top + height / 2 + 4);
    const [left, width, from, span] = [GUTTER, this.width, this.from, this.span];
    const stateAt = (x) => {
      const cycle = from + (x + 0.5) * span / width, row = this.find(warp, cycle);
      if (row === warp.end || cycle < issued[row] - waited[row]) return null;
      return cycle >= issued[row] ? mask[row] : this.stalls[stall[row]];
    };
    for (let x = 0, start = 0, state = stateAt(0); x <= width; x++) {
      const next = x < width ? stateAt(x) : undefined;
      if (next === state) continue;
      pen.fillStyle = COLOURS[state] ?? COLOURS.issuing;
      if (typeof state === "string" || state === 0xffffffff) pen.fillRect(left + start, top, x - start, height);
      else for (let lane = 0; state && lane < 32; lane++) {
        if ((state >>> lane) & 1) pen.fillRect(left + start, top + lane * height / 32, x - start, height / 32);
      }
      [start, state] = [x, next];
    }
  }

  // The chosen warp's first instructions in view, a row each, with their lanes at the left.
  drawPipeline() {
    const pen = context(byId("pipeline"), PIPELINE_ROWS * PIPELINE_ROW), warp = this.chosen;
    if (!warp) return;
    const { issued, buffered, collecting, executing, mask, pc } = this.table;
    const first = this.find(warp, this.from);
    for (let row = first; row < Math.min(warp.end, first + PIPELINE_ROWS); row++) {
      const top = (row - first) * PIPELINE_ROW, read = issued[row] + collecting[row] + 1;
      const edges = [issued[row] - buffered[row], issued[row], read, read + executing[row]];
      const [, issue, , end] = edges.map((cycle) => Math.max(GUTTER, this.x(cycle)));
      STAGES.forEach(({ colour }, n) => {
        const [from, to] = [edges[n], edges[n + 1]].map((cycle) => Math.max(GUTTER, this.x(cycle)));
        pen.fillStyle = colour;
        pen.fillRect(from, top + 1, to - from, PIPELINE_ROW - 3);
      });
      for (let lane = 0; lane < 32; lane++) {
        pen.fillStyle = (mask[row] >>> lane) & 1 ? COLOURS.issuing : "#eef0f3";
        pen.fillRect(lane * 1.5, top + 2, 1.5, PIPELINE_ROW - 5);
      }
      const text = `${pc[row]}: ${this.launch.code[pc[row]]?.text ?? ""}`;
      const length = pen.measureText(text).width, fits = end + 6 + length < GUTTER + this.width;
      pen.fillStyle = "#1c2430";
      pen.fillText(text, fits ? end + 6 : Math.max(GUTTER + 2, issue - length - 6), top + 11);
    }
  }

  // The warp and the instruction under the pointer.
  pointed({ offsetX, offsetY }) {
    const warp = this.table.warps[Math.floor((offsetY - AXIS) / this.rowHeight)];
    const row = warp && this.find(warp, this.cycleAt(offsetX));
    return { warp, row, code: warp && row < warp.end ? this.launch.code[this.table.pc[row]] : undefined };
  }

  describe(event) {
    const { warp, row, code } = this.pointed(event), { issued, waited, stall, mask } = this.table;
    if (!code) return;
    const wait = waited[row] ? ` after a wait of ${count(waited[row])} (${spaced(this.stalls[stall[row]])})` : "";
    byId("pointed").textContent = `Warp ${warp.slot} issues in cycle ${count(issued[row])}${wait}, to lanes ` +
      `${mask[row].toString(16).padStart(8, "0")}: ${code.text}, from ${this.launch.places[code.line]}`;
  }

  listen() {
    const { canvas } = this;
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.4 : 1 / 1.4, event.offsetX);
    };
    canvas.onpointermove = (event) => {
      if (event.buttons) this.show(this.from - event.movementX * this.span / this.width, this.span);
      else this.describe(event);
    };
    canvas.onclick = (event) => {
      const { warp, code } = this.pointed(event);
      this.chosen = warp ?? this.chosen;
      if (code) chooseLine(code.line);
      this.show(this.from, this.span);
    };
    canvas.onkeydown = (event) => {
      const middle = GUTTER + this.width / 2, move = (share) => this.show(this.from + share * this.span, this.span);
      const action = {
        "+": () => this.zoom(0.5, middle), "=": () => this.zoom(0.5, middle), "-": () => this.zoom(2, middle),
        ArrowLeft: () => move(-0.2), ArrowRight: () => move(0.2), 0: () => this.show(0, Infinity),
      }[event.key];
      action?.();
    };
    window.onresize = () => this.show(this.from, this.span);
  }
}
