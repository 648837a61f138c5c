// Shows the launch that is chosen. `#launch=2&from=100&to=400` opens the page at one.

const wanted = new URLSearchParams(location.hash.slice(1));

async function showLaunch(from = 0, to = Infinity) {
  const index = byId("launch").selectedIndex, launch = data.launches[index];
  if (!launch) return byId("bottleneck").replaceChildren("No launch ran.");
  showFigures(launch);
  showRoofline(launch, data.launches);
  showCode(launch);
  const table = await unpack(launch.timeline);
  if (index !== byId("launch").selectedIndex) return;
  new Timeline(launch, data.stalls, table).show(from, to - from);
  document.body.dataset.instructions = table.pc.length;
}

document.title = byId("title").textContent = data.title;
for (const { summary: { launch }, heading } of data.launches) {
  const selected = wanted.get("launch") === String(launch);
  byId("launch").append(new Option(heading, launch, selected, selected));
}
showLegend("legend", STATES);
showLegend("stages", STAGES);
byId("launch").onchange = () => showLaunch();
showLaunch(Number(wanted.get("from")) || 0, Number(wanted.get("to")) || Infinity);
