// The text beside the map: a method for each kind of selection.
/* global actions, button, capped, element, facts, menu, note, prose, section, swatch, table */
/* global counted, endPortsOf, lidsText, modeName, pastOf, placeName, portName, portText */
/* exported Panel */

const IP_ADDRESS = /^(\d+(\.\d+){3}|[\da-f:]*::[\da-f:]*|([\da-f]+:){7}[\da-f]+)$/i;

const placeOf = (port) => ({ node: port.node, port });
const isInUse = (port) => port.number > 0 && (port.peer || port.health);
const hasSiblings = (node) => node.host?.adapters.length > 1;

function portSwatch(port) {
  return swatch([port.speed.colour, "var(--warning)", "var(--error)"][port.health]);
}

function kindOf(node) {
  if (node.inSwitch) return "aggregation node, inside a switch";
  return node.kind === "host" ? "host adapter" : node.kind;
}

function list(items, render) {
  const row = (item) => element("li", {}, render(item));
  return element("ul", { className: "nodes" }, capped(items, row));
}

// `page` is told what the reader asks for.
class Panel {
  constructor(root, fabric, page) {
    Object.assign(this, { root, fabric, page });
  }

  fill(title, ...content) {
    const back = button("‹ Overview", () => this.page.select({}), "link back");
    this.replace(back, element("h2", {}, title), content);
  }

  replace(...content) {
    this.root.replaceChildren(element("div", {}, content));
    this.root.scrollTop = 0;
  }

  link(place, text = placeName(place)) {
    return button(text, () => this.page.choose(place), "link");
  }

  cableLink(port, text = modeName(port) || "cable") {
    return button(text, () => this.page.select({ cable: port }), "link");
  }

  routeButton(from) {
    return actions(button("Route from here…", () => this.page.select({ from })));
  }

  findings(findings) {
    return capped(findings, (finding) =>
      element(
        "div",
        { className: `finding ${finding.severity}` },
        element("small", {}, `${finding.severity} · ${finding.code}`),
        finding.ports.length
          ? button(finding.place, () => this.page.select({ finding }), "link")
          : element("b", {}, finding.place),
        prose(` ${finding.fault}`),
        note(finding.cure),
      ),
    );
  }

  findingsAt(ports) {
    const findings = this.fabric.findingsAt(ports);
    return findings.length > 0 && section("Findings", this.findings(findings));
  }

  overview() {
    const { findings, nodes, remark } = this.fabric;
    const hasSwitch = nodes.some((node) => node.isSwitch);
    this.replace(
      element("h2", {}, "Overview"),
      note(remark, ""),
      note(
        `Click ${hasSwitch ? "a switch, " : ""}a host or a cable for its details, and for the ` +
          "route to another. Scroll or pinch to zoom, and drag to move.",
      ),
      section(
        findings.length ? counted(findings.length, "finding") : "Findings",
        findings.length ? this.findings(findings) : note("None in what this page was made from."),
      ),
      section(hasSwitch ? "Tiers" : "Nodes", this.tiers()),
    );
  }

  tiers() {
    const { hosts, layout, nodes } = this.fabric;
    const rows = new Map();
    for (const [[id], , , row] of layout.boxes.filter(([[first]]) => nodes[first].isSwitch)) {
      const tier = layout.lowestRow - row;
      const name = ["Leaves", "Spines", "Cores"][tier] ?? `Tier ${tier + 1}`;
      const heading = layout.lowestRow === 0 ? "Switches" : name;
      if (!rows.has(heading)) rows.set(heading, []);
      rows.get(heading).push({ node: nodes[id] });
    }
    const placesOf = (matches) => nodes.filter(matches).map((node) => ({ node }));
    const whole = (host) => (host.adapters.length > 1 ? { host } : { node: host.adapters[0] });
    const groups = [
      ...[...rows].reverse(),
      ["Hosts", hosts.map(whole)],
      ["Routers", placesOf((node) => !node.isSwitch && !node.host && !node.inSwitch)],
      ["Aggregation nodes", placesOf((node) => node.inSwitch)],
    ];
    return groups
      .filter(([, members]) => members.length)
      .map(([heading, members]) =>
        element(
          "details",
          { open: layout.boxes.length <= 8 && members.length <= 8 },
          element("summary", {}, `${heading} (${members.length})`),
          list(members, (place) => this.link(place)),
        ),
      );
  }

  results(words, places) {
    const adapters = ({ host }) => host && counted(host.adapters.length, "adapter");
    this.fill(
      places.length ? counted(places.length, "result") : "Nothing matches",
      !places.length &&
        IP_ADDRESS.test(words) &&
        note(`This page cannot ask who has an IP address. \`weft hosts ${words}\` gives the name.`),
      list(places, (place) => [this.link(place), element("small", {}, adapters(place))]),
    );
  }

  // `name` tells the port from the others in its table.
  portRow(port, name, isChosen) {
    const detail = port.socket ? `socket ${port.socket}` : port.lid && `LID ${lidsText(port)}`;
    return element(
      "tr",
      { className: isChosen ? "chosen" : "" },
      element("td", {}, this.link(placeOf(port), name), element("small", {}, detail)),
      element(
        "td",
        {},
        port.peer && this.link(placeOf(port.peer)),
        !["Active", "Up"].includes(port.state) && ` ${port.state === "-" ? "no link" : port.state}`,
        port.peer?.node.inSwitch && element("small", {}, "inside this switch"),
      ),
      element("td", {}, portSwatch(port), port.peer && this.cableLink(port)),
    );
  }

  node(place) {
    const { node, port: chosen, lid } = place;
    const ports = node.ports.filter((port) => isInUse(port) || (port === chosen && port.number));
    const unused = node.ports.length - 1 - ports.length;
    const ends = endPortsOf(place);
    const lids = ends.map(lidsText).filter(Boolean).join(", ") || "none";
    const row = (port) => this.portRow(port, `${port.number}`, port === chosen);
    const cabled = node.ports.filter((port) => port.peer && (!chosen?.number || port === chosen));
    this.fill(
      placeName(place),
      facts([
        ["Kind", kindOf(node)],
        ["Host", hasSiblings(node) && this.link({ host: node.host })],
        ["Description", node.description.trim() !== node.name && node.description],
        ["GUID", node.guid],
        ["Port GUID", chosen?.guid !== node.guid && chosen?.guid],
        ["LID", lid && chosen.lidCount > 1 ? `${lid}, of ${lids}` : lids],
        ["Cabled to", node.isSwitch && chosen?.peer && this.link(placeOf(chosen.peer))],
      ]),
      this.routeButton(place),
      this.findingsAt(node.isSwitch && chosen?.number ? [chosen] : node.ports),
      cabled.length === 1 && pastOf(cabled[0], this.fabric.history),
      section("Ports", table(ports.map(row))),
      unused > 0 && note(`${counted(unused, "port")} with no link`),
    );
  }

  host(host) {
    const ports = host.adapters.flatMap((node) => node.ports);
    const linked = ports.filter((port) => port.peer);
    const rate = linked.reduce((sum, port) => sum + port.lanes * port.speed.laneGbps, 0);
    const row = (port) => {
      const { device, ports: all } = port.node;
      return this.portRow(port, all.length > 2 ? `${device}:${port.number}` : device);
    };
    this.fill(
      host.name,
      facts([
        ["Kind", "host"],
        ["Adapters", `${host.adapters.length}`],
        ["Links", rate ? `${linked.length}, ${rate.toLocaleString("en")} Gb/s in all` : ""],
      ]),
      this.routeButton({ host }),
      this.findingsAt(ports),
      section("Ports", table(ports.filter((port) => port.number > 0).map(row))),
    );
  }

  cable(port) {
    const ends = [port, port.peer];
    this.fill(
      "Cable",
      facts([
        ...ends.map((end, i) => [i ? "To" : "From", this.link(placeOf(end))]),
        ["State", port.state],
        ["Link", port.lanes && `${modeName(port)}, ${port.lanes * port.speed.laneGbps} Gb/s`],
      ]),
      this.findingsAt([port]),
      pastOf(port, this.fabric.history),
    );
  }

  // Each cable once, with both its ends.
  cableList(ports) {
    const firstEnds = new Set();
    for (const port of ports) if (!firstEnds.has(port.peer)) firstEnds.add(port);
    return list([...firstEnds], (port) =>
      port.peer
        ? this.cableLink(port, `${portName(port)} <-> ${portName(port.peer)}`)
        : this.link(placeOf(port)),
    );
  }

  column(ports) {
    this.fill(counted(ports.length, "cable"), this.cableList(ports.map((port) => port.peer)));
  }

  finding(finding) {
    const where = section("Where", this.cableList(finding.ports));
    this.fill("Finding", this.findings([finding]), where);
  }

  askForDestination(from) {
    this.fill(
      `Route from ${placeName(from)}`,
      note("Now click the destination, or search for it.", ""),
    );
  }

  // Another port of the same host, or another LID of the same port, has a route of its own.
  routeMenus(from, to) {
    const portMenu = (label, { node, port }, choose) => {
      const ports = new Set([...endPortsOf(node.host ? { host: node.host } : { node }), port]);
      return [label, menu(label, [...ports], port, portName, (each) => choose(placeOf(each)))];
    };
    const lids = Array.from({ length: to.port.lidCount }, (_, i) => to.port.lid + i);
    const chooseLid = (lid) => this.page.select({ from, to: { ...to, lid } });
    return facts([
      portMenu("From", from, (place) => this.page.select({ from: place, to })),
      portMenu("To", to, (place) => this.page.select({ from, to: place })),
      ["LID", to.lid && menu("LID", lids, to.lid, String, chooseLid)],
    ]);
  }

  route(fromLid, { source, target, lid, exits, fault, count, isExact }) {
    const from = { ...placeOf(source), lid: fromLid };
    const to = { ...placeOf(target), lid };
    const hop = (port) =>
      element(
        "li",
        {},
        this.link(placeOf(port), port.node.name),
        element(
          "small",
          {},
          portSwatch(port),
          `port ${portText(port)} to port ${portText(port.peer)}, ${modeName(port)}`,
        ),
      );
    const last = exits.at(-1)?.peer;
    const basis = isExact
      ? "As the switches' tables had it when this page was made."
      : `${count > 1 ? `One of ${counted(count, "shortest path")}` : "The shortest path"}. ` +
        "This page has no forwarding tables, so the real route may differ.";
    const remark =
      source === target ? "Both ends are one port." : source.peer === target ? "" : basis;
    this.fill(
      `${portName(source)} → ${portName(target)}`,
      this.routeMenus(from, to),
      fault ? element("p", { className: "finding error" }, fault) : note(remark),
      last &&
        section(
          counted(exits.length, "cable"),
          element(
            "ol",
            { className: "hops" },
            exits.map(hop),
            element("li", {}, this.link(placeOf(last), last.node.name)),
          ),
        ),
      actions(button("The way back", () => this.page.select({ from: to, to: from }))),
    );
  }
}
