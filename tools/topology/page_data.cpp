// What the map's scripts know of the fabric, as JSON. page/model.js reads it.
#include <chrono>
#include <cmath>
#include <filesystem>
#include <map>

#include "base/text.hpp"
#include "fabric/addresses.hpp"
#include "fabric/lfts.hpp"
#include "fabric/names.hpp"
#include "fabric/port_labels.hpp"
#include "fabric/resolve.hpp"
#include "tools/cli/cluster_view.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/topology/page.hpp"

namespace weft {
namespace {

using PageSubnets = std::span<const health::SubnetEvidence>;

double rounded(double value) { return std::round(value * 1000) / 1000; }

template <typename... Items>
Json list_of(const Items&... items) {
  Json list = Json::array();
  (list.push(items), ...);
  return list;
}

Json page_ids(std::span<const NodeId> nodes) {
  return Json::array(nodes, [](NodeId id) { return Json(raw(id)); });
}

// Ports are the bulk of the page, so each is a list and not an object; model.js names the places.
Json page_port(const Picture& picture, PortId id) {
  const Fabric& fabric = picture.fabric;
  const Port& port = fabric[id];
  const LinkMode mode = running_mode(fabric, id);
  Styled state = port.gap == Gap::none ? state_cell(fabric, id) : far_end_cell(fabric, id);
  if (!picture.has_link(id)) state = state_cell(*picture.cluster, id);
  Json fields =
      list_of(port.is_cabled() ? Json(raw(port.peer)) : Json{}, mode.lanes, raw(mode.speed),
              raw(picture.health[raw(id)]), state.text, socket_of(fabric, id));
  if (!port.is_end_port()) return fields;
  const LidRange lids = port.info.settings.lids;
  fields.push(is_unicast(lids.base) ? lids.base : no_lid);
  fields.push(port.guid);
  fields.push(lids.lmc);
  return fields;
}

// Which labels name a node's ports besides their sockets, for page/labels.js: their "numbers", or,
// on a switch whose ports can be "split", a socket without its last part.
Json page_label_kind(const Fabric& fabric, NodeId id) {
  const PortId first = fabric.port(id, PortNumber{1});
  if (first == no_port) return {};
  const std::string socket = socket_of(fabric, first);
  const std::string shorter = socket.empty() ? "1" : socket.substr(0, socket.rfind('/'));
  if (parse_port_label(fabric, id, "socket " + shorter) == no_port) return {};
  return socket.empty() ? "numbers" : "split";
}

Json page_node(const Picture& picture, NodeId id) {
  const Node& node = picture.fabric[id];
  const IdRange<PortId> ports{raw(node.first_port), node.info.port_count + std::size_t{1}};
  Json object{{"name", name_of(node)},
              {"description", node.description},
              {"kind", node.info.kind},
              {"guid", node.guid()}};
  if (node.is_switch()) object.set("labels", page_label_kind(picture.fabric, id));
  if (is_part_of_switch(node)) object.set("inSwitch", true);
  if (is_host_adapter(node)) object.set("device", adapter_name(node));
  object.set("ports", Json::array(ports, [&](PortId port) { return page_port(picture, port); }));
  return object;
}

// Every name that the commands take, in lower case, with its nodes.
Json page_names(const Fabric& fabric) {
  const NameIndex index{fabric};
  Json names = Json::array();
  for (const auto& [name, nodes] :
       std::map<std::string, std::vector<NodeId>>{index.names().begin(), index.names().end()}) {
    names.push(list_of(name, page_ids(nodes)));
  }
  return names;
}

Json page_hosts(const Picture& picture) {
  return Json::array(picture.hosts.all(), [&](const Host& host) {
    return Json{{"name", name_of(picture.fabric, host)}, {"adapters", page_ids(host.adapters)}};
  });
}

Json page_findings(const Picture& picture) {
  Json findings = Json::array();
  for (const Finding& finding : picture.findings) {
    Json ports = Json::array();
    for (const PortKey key : finding.what.ports) {
      if (const auto port = picture.fabric.find_port(key)) ports.push(raw(*port));
    }
    findings.push(Json(finding).set("ports", ports));
  }
  return findings;
}

// Two hex digits for each LID, or "--" where the switch did not give its block.
std::string page_table(const health::SubnetEvidence& subnet, const Lfts& tables, NodeId id) {
  constexpr std::string_view digits = "0123456789abcdef";
  const Node& node = subnet.fabric[id];
  const auto blocks = subnet.tables.lft(subnet.fabric[node.first_port].guid);
  std::string exits;
  for (unsigned lid = 0; lid <= raw(tables.top()); ++lid) {
    const unsigned block = lid / lids_per_block;
    const auto exit = raw(tables.exit(id, static_cast<Lid>(lid)));
    if (lid <= raw(node.switch_info.settings.linear_top) && blocks[block] == nullptr) {
      exits += "--";
    } else {
      exits += {digits[exit / 16], digits[exit % 16]};
    }
  }
  return exits;
}

// By the switch's id in the whole fabric. Null for dumps, or if the page would be too heavy.
Json page_tables(const Fabric& whole, PageSubnets subnets) {
  constexpr std::size_t most_entries = 8'000'000;
  std::vector<std::string> switches(whole.switches().size());
  std::size_t entries = 0;
  for (const health::SubnetEvidence& subnet : subnets) {
    const Lid top = Addresses::as_seen(subnet.fabric).top();
    entries += subnet.fabric.switches().size() * raw(top);
    if (!subnet.live || entries > most_entries) return {};
    const Lfts tables = Lfts::from(subnet.fabric, subnet.tables, top);
    for (const NodeId id : subnet.fabric.switches()) {
      const auto same = whole.find_node(subnet.fabric[id].guid());
      if (same && whole.is_switch(*same)) switches[raw(*same)] = page_table(subnet, tables, id);
    }
  }
  return Json::array(switches, [](const std::string& exits) { return Json(exits); });
}

Json page_layout(const Picture& picture) {
  Json boxes = Json::array();
  for (const Picture::Box& box : picture.boxes) {
    boxes.push(list_of(page_ids(box.nodes), name_of(picture, box), rounded(box.x), rounded(box.y),
                       rounded(box.room)));
  }
  Json columns = Json::array();
  for (const Picture::Column& column : picture.columns) {
    columns.push(list_of(raw(column.from), rounded(column.x), as_number(column.ports)));
  }
  return {{"width", picture.width},
          {"lowestRow", picture.lowest_row},
          {"longestColumn", picture.longest_column},
          {"boxes", boxes},
          {"columns", columns}};
}

// A dump can be far older than the page, so the time of its file is given too.
Json page_source(const health::SubnetEvidence& subnet) {
  if (subnet.live) {
    const PortId origin = subnet.fabric.origin();
    const std::string seen_from =
        origin == no_port ? subnet.source : name_of(subnet.fabric, origin);
    return {{"name", "the live subnet at " + seen_from}};
  }
  Json source{{"name", printable(subnet.source)}};
  std::error_code failure;
  const auto changed = std::filesystem::last_write_time(subnet.source, failure);
  if (failure) return source;
  return source.set("changed", std::chrono::time_point_cast<WallTime::duration>(
                                   std::chrono::file_clock::to_sys(changed)));
}

}  // namespace

Json page_data(const Picture& picture, PageSubnets subnets, WallTime now) {
  const Fabric& fabric = picture.fabric;
  Json speeds = Json::array();
  for (auto speed = raw(Speed::unknown); speed <= raw(Speed::xdr); ++speed) {
    speeds.push({{"name", Speed{speed}},
                 {"colour", colour_of(Speed{speed})},
                 {"laneGbps", in_gbps(LinkMode{1, Speed{speed}}.rate())}});
  }
  const auto ports_where = [&](const auto& holds) {
    Json ids = Json::array();
    for (const PortId id : fabric.ports()) {
      if (holds(id)) ids.push(raw(id));
    }
    return ids;
  };
  Json data{{"summary", picture.summary()}, {"remark", subnets_remark(fabric)}, {"speeds", speeds}};
  data.set("made", Json{{"time", now}, {"sources", Json::array(subnets, page_source)}})
      .set("nodes", Json::array(fabric.nodes(), [&](NodeId id) { return page_node(picture, id); }))
      .set("masters", ports_where([&](PortId id) { return picture.is_master(id); }))
      .set("unlinked", ports_where([&](PortId id) { return !picture.has_link(id); }))
      .set("names", page_names(fabric))
      .set("hosts", page_hosts(picture))
      .set("layout", page_layout(picture))
      .set("findings", page_findings(picture))
      .set("tables", page_tables(fabric, subnets));
  return data;
}

}  // namespace weft
