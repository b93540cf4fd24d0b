// weft cables: what each cable is, and what its ends measure.
#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "discovery/register_reader.hpp"
#include "fabric/names.hpp"
#include "fabric/outline.hpp"
#include "fabric/resolve.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/live_subnet.hpp"
#include "tools/list/cable_report.hpp"
#include "tools/list/live_choice.hpp"

namespace weft {
namespace {

// Each cable is listed once: from the end that was named, or else preferably from a switch.
std::vector<PortId> first_cable_ends(const ChosenSubnet& subnet) {
  const Fabric& fabric = subnet.seen.fabric;
  std::vector<PortId> ports = ports_named(fabric, subnet.names);
  if (subnet.names.empty()) {
    for (const IdRange<NodeId> nodes : {fabric.switches(), fabric.adapters()}) {
      for (const NodeId node : sorted_by_name(fabric, nodes)) {
        for (const PortId port : fabric.external_ports(node)) ports.push_back(port);
      }
    }
  }
  std::vector<bool> listed(fabric.ports().size());
  std::vector<PortId> first_ends;
  for (const PortId port : ports) {
    if (listed[raw(port)]) continue;
    first_ends.push_back(port);
    if (fabric[port].is_cabled()) listed[raw(fabric[port].peer)] = true;
  }
  return first_ends;
}

// A link that is down has no far end to discover, but both ends of its cable have one serial
// number. So do the halves of a split port, which are on one node.
void join_by_serial(std::vector<ListedCable>& cables) {
  std::map<std::string, std::vector<ListedCable*>> by_identity;
  for (ListedCable& cable : cables) {
    const auto identity = identity_of_end(cable.from_end);
    if (identity && !identity->serial.empty()) by_identity[to_string(*identity)].push_back(&cable);
  }
  std::set<PortId> joined;
  for (const auto& [identity, ends] : by_identity) {
    ListedCable& first = *ends.front();
    const ListedCable& second = *ends.back();
    const Fabric& fabric = *first.fabric;
    if (ends.size() != 2 || fabric[first.from].node == fabric[second.from].node ||
        fabric[first.from].info.link_is_up() || fabric[second.from].info.link_is_up()) {
      continue;
    }
    first.to = second.from;
    first.to_end = second.from_end;
    joined.insert(second.from);
  }
  std::erase_if(cables, [&](const ListedCable& cable) { return joined.contains(cable.from); });
}

class CablesCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "cables",
            .summary = "Show the cables' part and serial numbers, optical power and bit errors",
            .details =
                "It reads the registers of NVIDIA's (Mellanox's) devices, and writes nothing. What "
                "a\ndevice does not tell is unknown. A line has the worse value of the cable's "
                "two\nends. If you name at most four cables, each end is shown in detail.",
            .examples = "weft cables\nweft cables leaf3\nweft cables leaf3:7\nweft cables --json"};
  }

  void declare(Options& options) override {
    options.flag("--details", details_, "Show each end in detail, however many cables there are");
    or_ipoib_address(
        options.list("NODE", "", named_,
                     "Show only this node (a name, LID, GUID or IPoIB address) or NODE:PORT"));
    source_.declare_live(options);
  }

  Exit run(Console& console) override {
    constexpr std::size_t most_in_detail = 4;
    const std::vector<ChosenSubnet> subnets = choose_subnets(source_, named_, console);
    std::vector<ListedCable> cables;
    for (const ChosenSubnet& subnet : subnets) {
      std::ranges::move(read(subnet, console), std::back_inserter(cables));
    }
    if (console.wants_json()) {
      console.print(Json::object().set("cables", Json::array(cables, cable_json)));
    } else if (cables.empty()) {
      console.line("No cables were found.");
    } else if (details_ || (!named_.empty() && cables.size() <= most_in_detail)) {
      for (const ListedCable& cable : cables) {
        if (&cable != cables.data()) console.line();
        print_cable_details(cable, console);
      }
    } else {
      print_cable_lines(cables, console);
    }
    explain_unknown(cables, console);
    return Exit::fine;
  }

 private:
  static std::vector<ListedCable> read(const ChosenSubnet& subnet, Console& console) {
    const Fabric& fabric = subnet.seen.fabric;
    LiveSubnet& live = *subnet.seen.live;
    const std::vector<PortId> first_ends = first_cable_ends(subnet);
    std::vector<PortId> ports = first_ends;
    for (const PortId port : first_ends) {
      if (fabric[port].is_cabled()) ports.push_back(fabric[port].peer);
    }
    discovery::CableEnds ends;
    mad::Batch batch{live.session().window()};
    discovery::read_cable_ends(batch, fabric, ports, live.discovered(), ends);
    live.run(batch, "Reading cables", console);

    std::set<PortId> named_alone;
    for (const std::string& words : subnet.names) {
      const std::vector<PortId> meant = ports_named(fabric, {words});
      if (meant.size() == 1) named_alone.insert(meant.front());
    }
    std::vector<ListedCable> cables;
    for (const PortId port : first_ends) {
      const PortId peer = fabric[port].peer;
      const auto& module = ends[port].module;
      const bool is_plugged = module && module->type != mad::CableType::unplugged &&
                              (module->type != mad::CableType::unknown || !module->part.empty());
      if (!fabric[port].info.link_is_up() && !is_plugged && !named_alone.contains(port)) continue;
      cables.push_back({&fabric, port, peer, std::move(ends[port]),
                        peer == no_port ? discovery::CableEnd{} : std::move(ends[peer])});
    }
    join_by_serial(cables);
    return cables;
  }

  static void explain_unknown(std::span<const ListedCable> cables, Console& console) {
    std::size_t unknown = 0, without_lid_route = 0;
    for (const ListedCable& cable : cables) {
      const Fabric& fabric = *cable.fabric;
      const mad::Module module = cable.from_end.module.value_or(mad::Module{});
      if (!is_described(cable)) {
        ++unknown;
      } else if (module.type != mad::CableType::unplugged && !identity_of_end(cable.from_end) &&
                 !identity_of_end(cable.to_end) &&
                 !discovery::is_reached_by_lid(fabric, fabric.end_port_of(cable.from))) {
        ++without_lid_route;
      }
    }
    if (unknown > 0) {
      console.note(
          fmt::format("Neither end describes {}. That takes a device from NVIDIA "
                      "(Mellanox) whose firmware answers for its cables.",
                      counted(unknown, "cable")));
    }
    if (without_lid_route > 0) {
      console.note(
          fmt::format("The part and serial number of {} can be read only over Active "
                      "links. 'weft doctor' says why there are none.",
                      counted(without_lid_route, "cable")));
    }
  }

  FabricSource source_;
  std::vector<std::string> named_;
  bool details_{};
};

}  // namespace

std::unique_ptr<Command> cables_command() { return std::make_unique<CablesCommand>(); }

}  // namespace weft
