// The fabric as linked objects. No DOM, no drawing.
//
// A "place" is what a reader can select: {host}, or {node} with perhaps a port and one of its LIDs.
/* exported Fabric, cabled, counted, lidsText, modeName, nodesOf, placeName, portName, portText */

const cabled = (ports) => ports.filter((port) => port.peer);

class Fabric {
  constructor(data) {
    Object.assign(this, data, { ports: [] });
    this.nodes.forEach((node, id) => {
      node.id = id;
      node.isSwitch = node.kind === "switch";
      node.ports = node.ports.map(
        ([peer, lanes, speed, health, state, socket, lid, guid, lmc], number) => ({
          node,
          number,
          peer,
          lanes,
          speed: this.speeds[speed],
          health,
          state,
          socket,
          lid,
          guid,
          lidCount: lid ? 2 ** lmc : 0,
        }),
      );
      this.ports.push(...node.ports);
    });
    for (const [id, port] of this.ports.entries()) {
      port.id = id;
      port.peer = this.ports[port.peer] ?? null;
    }
    for (const host of this.hosts) {
      host.adapters = host.adapters.map((id) => this.nodes[id]);
      for (const adapter of host.adapters) {
        adapter.host = host;
        adapter.device ||= `…${adapter.guid.slice(-6)}`;
      }
    }
    for (const id of this.masters) this.ports[id].isMaster = true;
    for (const id of this.unlinked) this.ports[id].isUnlinked = true;
    for (const finding of this.findings) finding.ports = finding.ports.map((id) => this.ports[id]);
    this.cables = this.ports.filter(
      (port) => port.id < port.peer?.id && !port.node.inSwitch && !port.peer.node.inSwitch,
    );
    this.nodesByGuid = new Map(this.nodes.map((node) => [node.guid, node]));
  }

  // Those at either end of the ports' cables.
  findingsAt(ports) {
    const ends = new Set(ports.flatMap((port) => [port, port.peer]));
    return this.findings.filter((finding) => finding.ports.some((port) => ends.has(port)));
  }
}

function nodesOf(place) {
  return place.host?.adapters ?? [place.node];
}

// "17", or "17 (socket 9/1)" where the front panel says otherwise.
function portText(port) {
  return port.socket ? `${port.number} (socket ${port.socket})` : `${port.number}`;
}

function portName(port) {
  const only = !port.node.isSwitch && port.node.ports.length === 2;
  return only || port.number === 0 ? port.node.name : `${port.node.name} port ${portText(port)}`;
}

function placeName({ host, node, port }) {
  return port ? portName(port) : (host ?? node).name;
}

function lidsText({ lid, lidCount }) {
  return lidCount > 1 ? `${lid}–${lid + lidCount - 1}` : `${lid ?? ""}`;
}

function modeName(port) {
  return port.lanes ? `${port.lanes}x${port.speed.name}` : "";
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
