// The figures, the roofline, and the source beside the machine code.

const cell = (...children) => element("td", {}, ...children);
const numberCell = (text) => element("td", { class: "number" }, text ?? "");

function showFigures({ summary, figures, time }) {
  byId("bottleneck").textContent = `Bottleneck: ${summary.bottleneck.title}`;
  byId("advice").replaceChildren(...summary.advice.map((it) => element("li", {}, it.message)));
  byId("figures").replaceChildren(
    ...figures.map(([name, figure]) => element("tr", {}, element("th", {}, name), cell(figure))));
  byId("time").replaceChildren(...time.map(([name, cycles]) => {
    const share = cycles / summary.cycles;
    const cells = [numberCell(count(cycles)), numberCell(percent(share)), cell(bar([[name, share]]))];
    return element("tr", { title: explained(name) }, element("th", {}, spaced(name)), ...cells);
  }));
}

// Both axes are logarithmic. Every launch is a point, and the chosen one is filled.
function showRoofline(chosen, launches) {
  const { peak_flop_per_cycle: peak, peak_bytes_per_cycle: bandwidth, flop } = chosen.summary.roofline;
  const ceilings = [["FP32", peak], ["Tensor", chosen.summary.roofline.peak_tensor_flop_per_cycle]].filter((it) => it[1]);
  const peaks = ceilings.map((it) => it[1]);
  if (flop === 0) return byId("roofline").replaceChildren("This launch does no floating-point arithmetic.");
  const points = launches.filter((it) => it.summary.roofline.flop > 0).map((launch) => {
    const { roofline, dram_read_bytes, dram_written_bytes, cycles } = launch.summary;
    const bytes = Math.max(1, dram_read_bytes + dram_written_bytes);
    return { launch, intensity: roofline.flop / bytes, rate: roofline.flop / cycles };
  });
  const decades = (values) => [
    Math.floor(Math.log10(Math.min(...values)) - 0.2), Math.ceil(Math.log10(Math.max(...values)) + 0.2)];
  const [left, right] = decades([
    ...peaks.flatMap((it) => [it / bandwidth / 4, it / bandwidth * 4]), ...points.map((it) => it.intensity)]);
  const [bottom, top] = decades([...peaks, bandwidth * 10 ** left, ...points.map((it) => it.rate)]);
  const x = (value) => 50 + 290 * (Math.log10(value) - left) / (right - left);
  const y = (value) => 170 - 160 * (Math.log10(value) - bottom) / (top - bottom);
  const label = (x, y, anchor, text) => element("text", { x, y, "text-anchor": anchor, fill: "#5b6675" }, text);
  const rule = (x1, y1, x2, y2) => element("line", { x1, y1, x2, y2, stroke: "#e3e6ea" });

  const parts = [label(195, 200, "middle", "flop for each byte of DRAM traffic"), label(54, 20, "start", "flop a cycle")];
  for (let power = left; power <= right; power++) {
    const value = Number(`1e${power}`);
    parts.push(rule(x(value), 10, x(value), 170), label(x(value), 184, "middle", value));
  }
  for (let power = bottom; power <= top; power++) {
    const value = Number(`1e${power}`);
    parts.push(rule(50, y(value), 340, y(value)), label(45, y(value) + 4, "end", value));
  }
  for (const [name, height] of ceilings) {
    const roof = [[10 ** left, bandwidth * 10 ** left], [height / bandwidth, height], [10 ** right, height]];
    const corners = roof.map(([across, up]) => `${x(across)},${y(up)}`).join(" ");
    parts.push(element("polyline", { points: corners, fill: "none", stroke: "#1c2430", "stroke-width": 2 }));
    parts.push(label(338, y(height) - 5, "end", `${name} peak: ${height}`));
  }
  for (const { launch, intensity, rate } of points) {
    const fill = launch === chosen ? COLOURS.load : "none";
    parts.push(element("circle", { cx: x(intensity), cy: y(rate), r: 4, fill, stroke: COLOURS.load }));
    if (launch === chosen) parts.push(label(x(intensity), y(rate) + 17, "middle", rate.toPrecision(3)));
  }
  byId("roofline").replaceChildren(element("svg", { viewBox: "0 0 360 206", role: "img" }, ...parts));
}

// A table of `rows`, each with a `name`, a `text`, the number of its `line`, and perhaps a `tally`.
// A row that is a `caller` of the line above it is greyed.
function showTallies(id, first, rows, cycles) {
  const longest = rows.reduce((most, { tally }) => Math.max(most, tally?.cycles ?? 0), 1e-9);
  const ratio = ({ accesses, passes }) => (accesses ? (passes / accesses).toFixed(1) : null);
  const cells = (tally) => {
    const stalls = Object.entries(tally.stalls);
    const issuing = stalls.reduce((rest, [, lost]) => rest - lost, tally.cycles);
    const parts = [["issuing", issuing], ...stalls].map(([name, part]) => [name, part / longest]);
    const figures = [
      percent(tally.cycles / cycles), tally.lanes_active?.toFixed(1), ratio(tally.shared), ratio(tally.global),
      tally.l1_hit_rate === null ? null : percent(tally.l1_hit_rate)];
    return [cell(bar(parts)), ...figures.map(numberCell)];
  };
  const body = element("tbody", {});
  for (const { name, text, tally, line, caller } of rows) {
    const figures = tally ? cells(tally) : [element("td", { colspan: 6 })];
    body.append(element("tr", { "data-line": line, class: caller ? "caller" : "" }, cell(name), ...figures, cell(text)));
  }
  const headings = [first, "", "cycles", "lanes", "passes", "requests", "L1 hits", ""];
  const head = element("thead", {}, element("tr", {}, ...headings.map((it) => element("th", {}, it))));
  body.onclick = (event) => chooseLine(event.target.closest("tr")?.dataset.line, id);
  byId(id).replaceChildren(head, body);
}

// Marks a line in both tables, and brings it into view in those that were not clicked.
function chooseLine(line, clicked) {
  for (const table of [byId("source"), byId("machine")]) {
    const rows = [...table.tBodies[0].rows];
    for (const row of rows) row.classList.toggle("chosen", row.dataset.line === String(line));
    const first = table.querySelector(".chosen");
    if (first && table.id !== clicked) table.parentNode.scrollTop = first.offsetTop - 60;
  }
}

// Below an inlined line come its copies, each with a row for every call that led to it.
function showCode({ summary, places, callers, code }) {
  const lines = summary.lines.flatMap((tally, line) => [
    { name: places[line], text: tally.text, tally, line },
    ...tally.inlined.flatMap((copy, n) => copy.callers.map(({ text }, depth) => ({
      name: `${"  ".repeat(depth + 1)}from ${callers[line][n][depth]}`, text, tally: depth ? null : copy, line, caller: true,
    }))),
  ]);
  showTallies("source", "line", lines, summary.cycles);
  showTallies("machine", "pc", code.map((it, pc) => ({ ...it, name: String(pc) })), summary.cycles);
}
