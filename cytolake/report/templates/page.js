// A menu named "metric" shows the elements whose data-metric is its value, and so on.
const menus = [...document.querySelectorAll("select")];
const colourMenu = document.querySelector("select[name=colour]");
const shared = JSON.parse(document.getElementById("sample-data")?.textContent ?? "null");
const drawn = new Map();

function paint(spec, index) {
  const { values, encoding } = shared.colourings[index];
  const samples = shared.rows.map((row, at) => ({ ...row, colour: values[at] }));
  spec.datasets = { samples };
  spec.layer.at(-1).encoding.color = encoding;
}

async function draw(figure) {
  const colour = figure.closest(".coloured") ? colourMenu.selectedIndex : null;
  const before = drawn.get(figure);
  if (before?.colour === colour) return;
  const spec = JSON.parse(figure.querySelector("script").textContent);
  if (colour !== null) paint(spec, colour);
  before?.view.finalize();
  const options = { mode: "vega-lite", actions: false, renderer: figure.dataset.renderer };
  const plot = figure.querySelector(".plot");
  const { view } = await vegaEmbed(plot, spec, { ...options, defaultStyle: false });
  drawn.set(figure, { colour, view });
}

async function show() {
  document.body.ariaBusy = "true";
  for (const menu of menus) {
    for (const element of document.querySelectorAll(`[data-${menu.name}]`)) {
      element.hidden = element.dataset[menu.name] !== menu.value;
    }
  }
  for (const figure of document.querySelectorAll(".figure")) {
    if (figure.closest("[hidden]")) continue;
    await draw(figure).catch(console.error);
    await new Promise((painted) => setTimeout(painted));
  }
  document.body.ariaBusy = "false";
}

async function save(button) {
  const figure = button.closest(".figure");
  const link = document.createElement("a");
  link.href = await drawn.get(figure).view.toImageURL(button.value, button.value === "png" ? 3 : 1);
  link.download = `${figure.dataset.name}.${button.value}`;
  link.click();
}

let shown = show();
for (const menu of menus) menu.addEventListener("change", () => (shown = shown.then(show)));
for (const button of document.querySelectorAll(".save button")) {
  button.addEventListener("click", () => save(button));
}
