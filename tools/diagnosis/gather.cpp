#include "tools/diagnosis/gather.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "control/client.hpp"
#include "discovery/adaptive_routing.hpp"
#include "discovery/table_reader.hpp"
#include "fabric/models.hpp"
#include "health/active_subgraph.hpp"
#include "host/inventory.hpp"
#include "host/ipoib.hpp"
#include "ib/mgids.hpp"
#include "mad/adapter_files.hpp"
#include "mad/attributes.hpp"
#include "mad/registers.hpp"
#include "mad/sa_records.hpp"
#include "tools/cli/live_subnet.hpp"

namespace weft::diagnosis {

using namespace health;

namespace {

void ask_managers(const SeenSubnet& seen, mad::Batch& batch, std::vector<SeenSm>& managers) {
  for (const PortId port : seen.fabric.end_ports()) {
    if (seen.fabric[port].info.capabilities.has(Capability::is_sm)) managers.push_back({port});
  }
  for (SeenSm& manager : managers) {
    const auto agent = seen.live->agent(seen.fabric.key(manager.port));
    if (!agent) continue;
    batch.ask(mad::smp_get(*agent, mad::Attribute::sm_info), [&manager](const mad::Reply& reply) {
      if (!reply.ok()) return;
      const SmInfo info = mad::decode_sm_info(mad::smp_data(reply.bytes));
      manager = {manager.port, true, info.priority, info.state};
    });
  }
}

// An SA tells only of the partitions that the asking port is in. One that is hardened drops a
// GetTable of groups, but answers these Gets.
void ask_sa(mad::Batch& batch, SubnetEvidence& subnet) {
  namespace member = mad::member_record;
  const Fabric& fabric = subnet.fabric;
  const PortSettings& own = fabric[fabric.origin()].info.settings;
  const auto get = [&](const mad::Record& query) {
    return mad::sa_query(own.sm_lid, own.sm_sl, mad::Method::get, query);
  };
  subnet.sa_is_silent = true;
  batch.ask(get(mad::Record{mad::sa_class_info::layout}),
            [&subnet](const mad::Reply& reply) { subnet.sa_is_silent &= !reply.answered; });
  for (const PKey key :
       cached_pkeys(fabric, fabric.origin(), subnet.tables).value_or(PKeyTable{})) {
    if (!is_valid(key)) continue;
    const auto query = mad::Record{member::layout}.set(member::mgid, mgids::broadcast(key));
    batch.ask(get(query), [&subnet, key](const mad::Reply& reply) {
      subnet.sa_is_silent &= !reply.answered;
      if (reply.status == raw(mad::SaStatus::no_records))
        subnet.groups[partition_of(key)] = std::nullopt;
      if (!reply.ok()) return;
      auto& group = subnet.groups[partition_of(key)];
      for (const mad::Record& record : mad::sa_records(member::layout, reply.bytes)) {
        if (!record.get<Gid>(member::mgid).is_multicast()) continue;
        group = {mtu_of_code(record.get(member::mtu)),
                 rate_of_code(record.get(member::rate)).value_or(Rate{})};
      }
    });
  }
}

// The standard has no way to ask. ibsim would hand this class to an SM, and crash it.
void ask_firmware(const SeenSubnet& seen, mad::Batch& batch, SubnetEvidence& subnet) {
  if (seen.live->session().port().is_simulated()) return;
  const Fabric& fabric = subnet.fabric;
  std::set<NodeId> asked;
  for (const auto& [port, counters] : subnet.counters.before) {
    const NodeId node = fabric[port].node;
    if (!counters || fabric[node].info.vendor_id != mellanox_vendor || !asked.insert(node).second)
      continue;
    const Lid lid = fabric[fabric.end_port_of(port)].info.settings.lids.base;
    batch.ask(mad::get_general_info({.lid = lid, .node = fabric[node].guid()}),
              [&subnet, node](const mad::Reply& reply) {
                if (!reply.ok()) return;
                const mad::Firmware firmware = mad::decode_general_info(reply.bytes);
                if (!firmware.version.empty())
                  subnet.firmware[node] = {firmware.psid, firmware.version};
              });
  }
}

// The ports whose PMA a LID-routed MAD can reach. Asking the others would only time out.
std::vector<PortId> ports_worth_asking(const Fabric& fabric) {
  std::vector<PortId> ports = discovery::counted_ports(fabric);
  const bool can_ask = is_addressable(fabric, fabric.origin());
  std::set<PortId> agents;  // a switch's PMA also has the counters of its inactive links
  for (const PortId port : ports) {
    if (can_ask && link_is_active(fabric, port)) agents.insert(fabric.end_port_of(port));
  }
  std::erase_if(ports, [&](PortId port) { return !agents.contains(fabric.end_port_of(port)); });
  return ports;
}

}  // namespace

HostEvidence gather_host(const mad::PortChoice& choice) {
  mad::LocalHost local = mad::list_local_ports();
  const bool is_simulated = std::ranges::any_of(local.ports, &mad::LocalPort::is_simulated);
  if (!is_simulated)
    std::ranges::move(devices::unlisted_ports(local), std::back_inserter(local.ports));
  HostEvidence host{.chosen = choice.number.has_value()};
  for (const mad::LocalPort& port : local.ports) {
    const auto is_its_twin = [&](const mad::LocalPort& other) {
      return other.general_services == port.device;
    };
    if (std::ranges::any_of(local.ports, is_its_twin)) continue;
    const std::string& adapter = port.device.adapter;
    (choice.matches(port) ? host.ports : host.others)
        .push_back({port, devices::mode_in(devices::read_rate(port.device)).value_or(LinkMode{}),
                    // A virtual function has no PCIe link of its own.
                    port.virtual_function ? PcieSlot{} : read_pcie_slot(adapter),
                    std::string{trimmed(mad::read_adapter_file(adapter, "board_id"))},
                    mad::pci_address(adapter)});
  }
  if (mad::fit_ports(local, choice).empty()) {
    const Problem why = mad::why_none_fit(local, choice);
    if (why.code == "no-such-port") throw Error{why};
    if (why.code == "no-driver" || why.code == "no-device") host.obstacles.push_back(why);
    const auto is_nvswitch = [](const mad::LocalPort& port) { return port.nvswitch; };
    if (!local.ports.empty() && choice.is_any() && std::ranges::all_of(local.ports, is_nvswitch)) {
      host.obstacles.push_back({"no-device", "this host",
                                "has no RDMA port but those that lead to its own NVSwitches",
                                "Check that lspci shows its InfiniBand adapters."});
    }
  }
  if (!is_simulated) host.ipoib = ipoib::check(ipoib::list_interfaces());
  return host;
}

SubnetEvidence topology_evidence(const SeenSubnet& seen) {
  SubnetEvidence subnet{.source = seen.source, .fabric = seen.fabric, .problems = seen.problems};
  subnet.is_truncated = std::ranges::any_of(seen.problems, [](const Problem& one) {
    return one.code == "dump-truncated" || one.code == "dump-partial";
  });
  // The checks say more about these.
  std::erase_if(subnet.problems,
                [](const Problem& one) { return one.code == "fabric-incomplete"; });
  return subnet;
}

TableCache read_tables(const SeenSubnet& seen, Console& console) {
  const Fabric& fabric = seen.fabric;
  std::vector<BlockPlace> blocks = discovery::lft_blocks(fabric);
  const auto add_pkeys = [&](PortId port) {
    std::ranges::copy(pkey_places(fabric, port), std::back_inserter(blocks));
  };
  if (fabric.node_of(fabric.origin()).is_switch()) add_pkeys(fabric.origin());
  for (const PortId port : host_ports(fabric)) {
    add_pkeys(port);
    const PortId switch_port = fabric.attachment(port);
    if (switch_port == no_port) continue;
    const PortSettings& settings = fabric[switch_port].info.settings;
    if (settings.enforce_inbound || settings.enforce_outbound) add_pkeys(switch_port);
  }
  TableCache tables;
  seen.live->read_tables(fabric, std::move(blocks), tables, console);
  return tables;
}

discovery::FabricCounters read_counters(const SeenSubnet& seen, std::span<const PortId> ports,
                                        Console& console) {
  discovery::FabricCounters counters;
  mad::Batch batch{seen.live->session().window()};
  discovery::read_counters(batch, seen.fabric, ports, counters);
  seen.live->run(batch, "Reading counters", console);
  return counters;
}

SubnetEvidence gather_subnet(const SeenSubnet& seen, Duration interval, Console& console) {
  SubnetEvidence subnet = topology_evidence(seen);
  if (!seen.live) return subnet;
  subnet.live = true;
  mad::Session& session = seen.live->session();
  const std::vector<PortId> ports = ports_worth_asking(subnet.fabric);

  // The rest is read between the two samples, so that a large fabric does not wait at all.
  const Time start = session.now();
  subnet.counters.before = read_counters(seen, ports, console);
  subnet.tables = read_tables(seen, console);
  mad::Batch batch{session.window()};
  ask_managers(seen, batch, subnet.managers);
  if (!ports.empty()) ask_sa(batch, subnet);
  ask_firmware(seen, batch, subnet);
  discovery::find_adaptive_switches(batch, seen.live->discovered(), subnet.fabric,
                                    subnet.adaptive_switches);
  seen.live->run(batch, "Asking the subnet managers", console);
  if (ports.empty()) return subnet;

  session.run_for(start + interval - session.now());
  subnet.counters.apart = session.now() - start;
  subnet.counters.after = read_counters(seen, ports, console);
  return subnet;
}

std::optional<control::Reply> ask_daemon(const std::string& socket, const std::string& command) {
  try {
    return control::ask(socket, {.command = command}, 3s);
  } catch (const Error& error) {
    if (error.problem().code != "no-answer") return std::nullopt;
    return control::Reply{.problems = {error.problem()}};
  }
}

}  // namespace weft::diagnosis
