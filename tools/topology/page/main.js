// Shows the selection in the drawing, the panel and the address.
/* global Address, Drawing, Fabric, Finder, Panel, cabled, clamp, element, findRoute */
/* global listenToKeys, listenToPointers, modeName, nodesOf, portName, swatch */
/* exported page */

const byId = (id) => document.getElementById(id);

function utcText(time) {
  return `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;
}

function madeText({ time, sources }) {
  const text = ({ name, changed }) => (changed ? `${name} (saved ${utcText(changed)})` : name);
  const more = sources.length > 3 ? ` and ${sources.length - 3} more` : "";
  return `Made ${utcText(time)} from ${sources.slice(0, 3).map(text).join(", ")}${more}`;
}

class Page {
  constructor(fabric) {
    this.fabric = fabric;
    this.finder = new Finder(fabric);
    this.address = new Address(fabric, this.finder);
    this.drawing = new Drawing(byId("map"), fabric);
    this.view = this.drawing.view;
    this.panel = new Panel(byId("panel"), fabric, this);
    byId("summary").textContent = fabric.summary;
    byId("made").textContent = madeText(fabric.made);
    this.fillLegend();
    listenToPointers(byId("map"), this.view, this);
    listenToKeys(this.view, this);
    this.followTheme();
    this.drawing.resize();
    new ResizeObserver(() => this.drawing.resize()).observe(byId("map"));
    window.onpopstate = () => this.show(this.address.read());
    this.show(this.address.read());
  }

  // A click on the map leaves the map where it is. A search is only a step toward a selection, so
  // Back passes over it.
  select(selection, { move = true } = {}) {
    this.address.write(selection, Boolean(this.selection.search));
    const menu = document.activeElement.closest("select")?.name;
    this.show(selection, move);
    if (selection.search) return;
    const asksForDestination = selection.from && !selection.to;
    const sameMenu = menu && document.getElementsByName(menu)[0];
    (sameMenu || byId(asksForDestination ? "search" : "panel")).focus();
  }

  choose(place, how) {
    const { from, to } = this.selection;
    this.select(from && !to ? { from, to: place } : { show: place }, how);
  }

  search(words) {
    const { from, to } = this.selection;
    this.select({ from: !to && from, search: words });
    byId("search").focus();
  }

  // False if the words leave a choice.
  openBestMatch() {
    const best = this.finder.best(byId("search").value);
    if (best) this.choose(best);
    return Boolean(best);
  }

  click(x, y) {
    const shape = this.view.shapeAt(x, y);
    if (!shape) return this.select(this.drawing.lineAt(x, y) ?? {}, { move: false });
    const [node] = shape.nodes;
    const place = shape.nodes.length > 1 ? { host: node.host } : { node, port: shape.port };
    this.choose(place, { move: Boolean(this.selection.from && !this.selection.to) });
  }

  show(selection, move = true) {
    this.selection = selection;
    if (byId("search").value !== selection.search) byId("search").value = selection.search ?? "";
    const { shapes, cables = [], faintCables = [], alsoInView = [] } = this.fillPanel(selection);
    const near = new Set(this.shapesAtEnds([...cables, ...faintCables]));
    this.drawing.focus = shapes && { shapes: new Set(shapes), near, cables, faintCables };
    this.drawing.requestPaint();
    if (move && shapes) this.view.reveal([...shapes, ...alsoInView]);
    if (move && !shapes && !selection.from) this.view.fit();
  }

  // Returns what the drawing is to mark.
  fillPanel({ show, from, to, cable, column, finding, search }) {
    if (search?.trim()) return this.showResults(search.trim());
    if (from && to) return this.showRoute(from, to);
    if (show) return this.showPlace(show);
    const columnPorts = column && this.view.columns.find((c) => c.ports.includes(column))?.ports;
    const ports = finding?.ports ?? columnPorts ?? (cable && [cable]);
    if (finding) this.panel.finding(finding);
    else if (columnPorts) this.panel.column(columnPorts);
    else if (cable) this.panel.cable(cable);
    else if (from) this.panel.askForDestination(from);
    else this.panel.overview();
    if (!ports) return {};
    const shapes = finding ? ports.flatMap((port) => this.view.shapesAt(port)) : [];
    return { shapes, cables: cabled(ports), alsoInView: this.shapesAtEnds(cabled(ports)) };
  }

  shapesAtEnds(cables) {
    return cables.flatMap((port) => [port, port.peer]).flatMap((end) => this.view.shapesAt(end));
  }

  shapesOf(place) {
    if (place.port) return this.view.shapesAt(place.port);
    return nodesOf(place).flatMap((node) => this.view.shapesOf(node));
  }

  showPlace(place) {
    const { host, node, port } = place;
    if (host) this.panel.host(host);
    else this.panel.node(place);
    const cablesOf = (nodes) => cabled(nodes.flatMap((each) => each.ports));
    return {
      shapes: this.shapesOf(place),
      cables: port?.number ? cabled([port]) : cablesOf(nodesOf(place)),
      faintCables: cablesOf(node?.host?.adapters ?? []),
    };
  }

  showResults(words) {
    const { exact, partial } = this.finder.search(words);
    this.panel.results(words, [...exact, ...partial]);
    return { shapes: (exact.length ? exact : partial).flatMap((place) => this.shapesOf(place)) };
  }

  showRoute(from, to) {
    const route = findRoute(this.fabric, from, to);
    this.panel.route(from.lid, route);
    return {
      shapes: [route.source, route.target].flatMap((port) => this.view.shapesAt(port)),
      cables: route.exits,
      faintCables: route.others,
      alsoInView: this.shapesAtEnds(route.exits),
    };
  }

  fillLegend() {
    const { cables, ports, speeds } = this.fabric;
    const add = (colour, count, name) =>
      byId("legend").append(
        element("li", {}, swatch(colour), `${count.toLocaleString("en")} ${name}`),
      );
    for (const speed of speeds) {
      const count = cables.filter((port) => port.speed === speed && !port.isUnlinked).length;
      if (count) add(speed.colour, count, speed.laneGbps ? speed.name : "of unknown speed");
    }
    // A cable counts once, and so does a node or a port that has none.
    const faulty = (health) =>
      ports.filter((port) => port.health === health && !(port.peer?.id < port.id)).length;
    add("var(--warning)", faulty(1), "with a warning");
    add("var(--error)", faulty(2), "with an error");
  }

  showTooltip(shape, x, y) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !shape;
    byId("map").classList.toggle("pointing", Boolean(shape));
    if (!shape) return;
    const { name, port } = shape;
    tooltip.textContent = port ? `${name}, ${modeName(port)} to ${portName(port.peer)}` : name;
    tooltip.style.left = `${clamp(x + 12, 0, this.view.width - tooltip.offsetWidth)}px`;
    tooltip.style.top = `${y + 16}px`;
  }

  followTheme() {
    const system = matchMedia("(prefers-color-scheme: dark)");
    const setDark = (dark) => {
      document.documentElement.classList.toggle("dark", dark);
      this.drawing.requestPaint();
    };
    setDark(system.matches);
    system.onchange = () => setDark(system.matches);
    byId("theme").onclick = () => setDark(!document.documentElement.classList.contains("dark"));
  }
}

const page = new Page(new Fabric(JSON.parse(byId("data").textContent)));
