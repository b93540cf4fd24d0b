// Paints the canvas, and knows which cable is under a point.
/* global LABELLED_WIDTH, Viewport, clamp */ /* exported Drawing */

const fontOf = (weight, size) => `${weight} ${size}px system-ui, sans-serif`;

// What tells one of a host's ports from its others: "mlx5_1", "mlx5_1:2" or "port 2".
function portOfHost({ node, number }) {
  if (!(node.host?.adapters.length > 1)) return `port ${number}`;
  return node.ports.length > 2 ? `${node.device}:${number}` : node.device;
}

const portLabel = (port) => portOfHost(port) + (port.isMaster ? " · master" : "");

// Whether a cable that leaves `near` runs under a label, or within a few pixels of it.
function passesUnder([near, far], label) {
  const [dx, dy, x, y] = [far.x - near.x, far.y - near.y, label.x - near.x, label.y - near.y];
  const reach = Math.abs(dy) * (label.width / 2 + 4) + Math.abs(dx) * 12;
  return dx * x + dy * y > 0 && Math.abs(dx * y - dy * x) < reach;
}

class Drawing {
  constructor(canvas, fabric) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    this.view = new Viewport(
      fabric,
      (name) => this.widthOf(name, fontOf(600, 12)),
      () => this.requestPaint(),
    );
    this.cables = fabric.cables.filter((port) => port.node.isSwitch === port.peer.node.isSwitch);
    this.fanOutParallelCables();
    this.manyCablesAreFaulty = fabric.cables.filter((port) => port.health).length > 100;
    this.focus = null; // {shapes, near, cables, faintCables}: what stands out while the rest fades
  }

  widthOf(text, font) {
    if (this.pen.font !== font) this.pen.font = font;
    return this.pen.measureText(text).width;
  }

  fanOutParallelCables() {
    const bundles = new Map();
    for (const port of this.cables) {
      const ends = [port, port.peer].map((end) => this.view.boxes.get(end.node).nodes[0].id);
      const key = ends.sort().join();
      bundles.set(key, [...(bundles.get(key) ?? []), port]);
    }
    this.firstOfBundle = new Set([...bundles.values()].map(([first]) => first));
    this.fan = new Map();
    for (const bundle of bundles.values()) {
      bundle.forEach((port, i) => {
        const offset = (i - (bundle.length - 1) / 2) / Math.max(bundle.length, 6);
        this.fan.set(port, offset).set(port.peer, offset);
      });
    }
  }

  resize() {
    const { clientWidth, clientHeight } = this.canvas;
    this.canvas.width = clientWidth * devicePixelRatio;
    this.canvas.height = clientHeight * devicePixelRatio;
    this.view.resize(clientWidth, clientHeight);
  }

  // {cable} or {column} for the line that passes nearest to a point, if any is within a few pixels.
  // The cables to a column of hosts are one line, unless one of them stands out.
  lineAt(x, y) {
    const { pen, view } = this;
    const passes = (trace) => {
      pen.beginPath();
      trace();
      return pen.isPointInStroke(x, y);
    };
    const isCableHere = (port) => passes(() => this.traceCable(port));
    const isTrunkHere = (column) =>
      passes(() => this.traceTrunk(view.rectOf(column.from), view.xOf(column.x)));
    const shown = [
      ...this.cables.filter((port) => port.health),
      ...this.cables.filter((port) => this.isWorthDrawing(port)),
    ];
    pen.resetTransform();
    for (const reach of [2, 5, 9]) {
      pen.lineWidth = reach;
      const marked = (this.focus?.cables ?? []).filter(isCableHere);
      if (marked.length === 1) return { cable: marked[0] };
      const ports = view.columns.find(isTrunkHere)?.ports;
      if (ports) return ports.length === 1 ? { cable: ports[0] } : { column: ports[0] };
      const cable = marked[0] ?? shown.find(isCableHere);
      if (cable) return { cable };
    }
    return null;
  }

  requestPaint() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.paint();
    });
  }

  paint() {
    const style = getComputedStyle(this.canvas);
    const names = ["paper", "ink", "faint", "box", "box-ink", "mark", "warning", "error"];
    this.colours = Object.fromEntries(
      names.map((name) => [name, style.getPropertyValue(`--${name}`)]),
    );
    this.pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.pen.clearRect(0, 0, this.view.width, this.view.height);
    this.pen.textAlign = "center";
    this.pen.textBaseline = "middle";

    const fade = this.focus ? 0.3 : 1;
    const healthy = this.cables.filter((port) => !port.health && this.isWorthDrawing(port));
    const weight = clamp(5.5 / Math.sqrt(healthy.length), 0.07, 0.8);
    this.paintCables(healthy, weight * fade, healthy.length < 40 ? 1.8 : 1);
    this.paintTrunks(fade);
    const faulty = this.cables.filter((port) => port.health);
    const many = this.manyCablesAreFaulty;
    this.paintCables(faulty, (this.focus ? 0.5 : 1) * (many ? 0.3 : 1), many ? 1 : 2.5);
    if (this.focus) {
      this.paintCables(
        this.focus.faintCables,
        clamp(4 / Math.sqrt(this.focus.faintCables.length), 0.15, 0.6),
        1.2,
      );
      this.paintCables(this.focus.cables, 1, this.focus.cables.length > 12 ? 1.4 : 3);
    }
    for (const shape of this.view.shapes) this.paintShape(shape);
    for (const label of this.portLabels()) this.paintPortLabel(label);
  }

  // Leaves out cables with neither end in view, and parallel ones too close to tell apart.
  isWorthDrawing(port) {
    const { boxes, column, width } = this.view;
    const inView = (end) =>
      Math.abs(this.view.xOf(boxes.get(end.node).x) - width / 2) < width / 2 + column;
    return (inView(port) || inView(port.peer)) && (column > 12 || this.firstOfBundle.has(port));
  }

  colourOf(port) {
    return this.healthColour(port.health) ?? port.speed.colour;
  }

  healthColour(health) {
    return [null, this.colours.warning, this.colours.error][health];
  }

  // The ends of a cable between two hosts, moved sideways where several join the same two.
  straightLine(port) {
    const [a, b] = [port, port.peer].map(({ node }) => this.view.rectOf(this.view.boxes.get(node)));
    const shift = this.fan.get(port) * 120;
    const [dx, dy] = [b.x - a.x, b.y - a.y];
    const scale = (Math.sign(dx || dy) * shift) / (Math.hypot(dx, dy) || 1);
    return [a, b].map((end) => ({ ...end, x: end.x - dy * scale, y: end.y + dx * scale }));
  }

  // Adds the cable to the current path. False if it is out of view.
  traceCable(port) {
    const { view } = this;
    const ends = [port, port.peer].map((end) => view.chips.get(end) ?? view.boxes.get(end.node));
    if (!ends[0] || !ends[1]) return false;
    const [a, b] = ends.map((shape) => view.rectOf(shape)).sort((p, q) => p.y - q.y);
    if (Math.max(a.x, b.x) < -view.column || Math.min(a.x, b.x) > view.width + view.column)
      return false;
    const fan = this.fan.get(port) ?? 0;
    const shift = fan * a.width * 0.6;
    if (ends.some((shape) => shape.port)) {
      this.traceTrunk(a, b.x);
      this.pen.lineTo(b.x, b.y);
    } else if (!port.node.isSwitch && ends[0] !== ends[1]) {
      const [start, end] = this.straightLine(port);
      this.pen.moveTo(start.x, start.y);
      this.pen.lineTo(end.x, end.y);
    } else if (a.y === b.y) {
      const loop = a.x === b.x ? a.width / 4 : 0;
      const span = Math.abs(a.x - b.x) / (view.layout.width * view.column);
      const peak =
        a.y - a.height / 2 - view.rowStep * (0.2 + 0.8 * Math.sqrt(span)) * (1 + fan / 3);
      const [start, end] = [a.x + shift - loop, b.x + shift + loop];
      this.pen.moveTo(start, a.y);
      this.pen.bezierCurveTo(start, peak, end, peak, end, b.y);
    } else {
      this.pen.moveTo(a.x + shift, a.y + a.height / 2);
      this.pen.lineTo(b.x + shift, b.y - b.height / 2);
    }
    return true;
  }

  // From a switch down to the top of a column of its hosts.
  traceTrunk(from, x) {
    const bottom = this.view.hostsTop - this.view.hostStep / 2;
    const start = from.y + from.height / 2;
    const middle = (start + bottom) / 2;
    this.pen.moveTo(from.x, start);
    this.pen.bezierCurveTo(from.x, middle, x, middle, x, bottom + 2);
  }

  // A stroke each, so that where many cross they add up.
  paintCables(ports, alpha, width) {
    this.pen.globalAlpha = alpha;
    this.pen.lineWidth = width;
    for (const port of ports) {
      this.pen.beginPath();
      if (!this.traceCable(port)) continue;
      this.pen.strokeStyle = this.colourOf(port);
      this.pen.setLineDash(port.isUnlinked ? [6, 5] : []);
      this.pen.stroke();
    }
    this.pen.setLineDash([]);
  }

  paintTrunks(alpha) {
    Object.assign(this.pen, {
      globalAlpha: alpha * 0.55,
      lineWidth: 1,
      strokeStyle: this.colours.faint,
    });
    this.pen.beginPath();
    const { view } = this;
    for (const { from, x } of view.columns) this.traceTrunk(view.rectOf(from), view.xOf(x));
    this.pen.stroke();
  }

  // {port, x, y, width} for each end of a cable between hosts, just outside its host's box.
  portLabels() {
    const direct = this.cables.filter((port) => !port.node.isSwitch);
    const ends = direct.flatMap((end) => [end, end.peer]);
    const boxOf = (port) => this.view.boxes.get(port.node);
    const labels = [];
    for (const port of ends) {
      const [near, far] = this.straightLine(port);
      if (near.width < LABELLED_WIDTH) return [];
      if (Math.abs(near.x - this.view.width / 2) > this.view.width) continue;
      const [dx, dy] = [far.x - near.x, far.y - near.y];
      const width = this.widthOf(portLabel(port), fontOf(400, 11)) + 8;
      const leaves = Math.min(
        ((near.width + width) / 2 + 4) / Math.abs(dx),
        (near.height / 2 + 18) / Math.abs(dy),
      );
      const at = (share) => ({ port, width, x: near.x + dx * share, y: near.y + dy * share });
      const isFree = (spot) =>
        labels.every(
          (other) =>
            Math.abs(other.y - spot.y) > 16 ||
            Math.abs(other.x - spot.x) > (other.width + spot.width) / 2,
        );
      const others = ends.filter((end) => end !== port && boxOf(end) === boxOf(port));
      const coversNoCable = (spot) =>
        others.every((end) => !passesUnder(this.straightLine(end), spot));
      const spots = Array.from({ length: 14 }, (_, step) =>
        at(Math.min(leaves + step * 0.02, 0.42)),
      ).filter(isFree);
      const loop = { port, width, x: near.x, y: near.y + 8 + 17 * port.number };
      const best = spots.find(coversNoCable) ?? spots[0] ?? at(Math.min(leaves, 0.42));
      labels.push(dx || dy ? best : loop);
    }
    return labels;
  }

  paintPortLabel({ port, x, y, width }) {
    const { pen, colours } = this;
    pen.beginPath();
    pen.roundRect(x - width / 2, y - 8, width, 16, 4);
    Object.assign(pen, { globalAlpha: 1, lineWidth: 1, font: fontOf(400, 11) });
    Object.assign(pen, { fillStyle: colours.paper, strokeStyle: this.colourOf(port) });
    pen.fill();
    if (port.isMaster) {
      Object.assign(pen, { globalAlpha: 0.3, fillStyle: this.colourOf(port) });
      pen.fill();
      pen.globalAlpha = 1;
    }
    pen.stroke();
    pen.fillStyle = colours.ink;
    pen.fillText(portLabel(port), x, y + 0.5);
  }

  paintShape(shape) {
    const { x, y, width, height } = this.view.rectOf(shape);
    if (x < -width || x > this.view.width + width) return;
    const { pen, colours } = this;
    const { health } = shape;
    const labelled = width >= LABELLED_WIDTH;
    const marked = this.focus?.shapes.has(shape);
    const near = !this.focus || marked || this.focus.near.has(shape);
    const tinted = shape.port && !health && !marked;
    const fill = this.healthColour(health) ?? (shape.port ? shape.port.speed.colour : colours.box);
    const alpha = near ? 1 : labelled ? 0.45 : 0.3;

    pen.beginPath();
    pen.roundRect(x - width / 2, y - height / 2, width, height, Math.min(4, width / 4));
    if (labelled) {
      Object.assign(pen, { globalAlpha: 1, fillStyle: colours.paper });
      pen.fill();
    }
    Object.assign(pen, {
      globalAlpha: alpha * (tinted ? (labelled ? 0.24 : 0.62) : 1),
      fillStyle: fill,
    });
    pen.fill();
    if (marked || (health && width < 8 && !this.manyCablesAreFaulty)) {
      Object.assign(pen, {
        globalAlpha: 1,
        lineWidth: marked ? 2 : 4,
        strokeStyle: marked ? colours.mark : fill,
      });
      pen.stroke();
    }
    if (!labelled) return;
    pen.globalAlpha = near ? 1 : 0.6;
    const ink = tinted ? colours.ink : shape.port ? "#fff" : colours["box-ink"];
    pen.fillStyle = health ? "#111" : ink;
    const size = Math.min(width < 100 ? 10 : 12, height);
    pen.font = fontOf(shape.port ? 400 : 600, size);
    pen.fillText(this.shortened(shape.name, width - 6), x, y + 0.5);
  }

  // Cuts out the middle, since names in a cluster differ at their ends.
  shortened(name, room) {
    const fits = (text) => this.pen.measureText(text).width <= room;
    const host = name.split(" ")[0];
    if (fits(name)) return name;
    const text = name.includes(" 0x") ? name : host;
    if (fits(text)) return text;
    const keep = Math.max(
      2,
      Math.floor((text.length * room) / this.pen.measureText(text).width) - (room < 60 ? 1 : 2),
    );
    const head = keep < 8 ? 0 : Math.floor(keep / 3);
    return `${text.slice(0, head)}…${text.slice(head - keep)}`;
  }
}
