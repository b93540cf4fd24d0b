// weft port: shows one port's PortInfo, P_Keys and counters, or enables, disables or resets it, as
// ibportstate does.
#include "tools/cli/command.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "fabric/draft.hpp"
#include "fabric/names.hpp"
#include "fabric/resolve.hpp"
#include "health/active_subgraph.hpp"
#include "mad/port_info.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/cli/live_subnet.hpp"
#include "tools/cli/name_lists.hpp"
#include "tools/cli/source.hpp"
#include "tools/diagnosis/gather.hpp"
#include "tools/probe/counter_view.hpp"
#include "verify/islands.hpp"

namespace weft {
namespace {

// The hosts that would be left with no port in the largest part of the subnet.
std::vector<std::string> hosts_cut_off(const Fabric& fabric, PortId port) {
  if (!fabric[port].is_cabled()) return {};
  Draft draft{fabric};
  draft.disconnect(fabric.key(port));
  const Fabric after = draft.build();
  const auto parts = verify::parts_of(after);
  std::set<NodeId> kept;
  for (const PortId end : parts.front()) {
    if (after.node_of(end).is_switch() || after[end].is_cabled()) kept.insert(after[end].node);
  }
  std::vector<std::string> names;
  for (const PortId host : health::host_ports(fabric)) {
    if (kept.insert(fabric[host].node).second) names.push_back(name_of(fabric.node_of(host)));
  }
  return names;
}

// Collects the text and the JSON together, so that they cannot drift apart.
struct PortSheet {
  TextTable table;
  Json json = Json::object();

  template <typename T>
  void add(std::string_view key, const char* label, const T& value) {
    table.add({{label, Style::faint}, fmt::format("{}", value)});
    json.set(key, value);
  }
  template <typename T>
  void add(std::string_view key, const char* label, const std::vector<T>& values) {
    table.add({{label, Style::faint}, fmt::format("{}", fmt::join(values, " "))});
    json.set(key, values);
  }
};

void add_settings(const Fabric& fabric, PortId id, PortSheet& sheet) {
  const PortInfo& info = fabric[id].info;
  const PortSettings& settings = info.settings;
  sheet.add("physical_state", "Physical state", info.physical_state);
  sheet.add("supported", "Supported", info.supported.words());
  sheet.add("enabled", "Enabled", info.enabled.words());
  sheet.add("mtu", "MTU", bytes_of(settings.mtu));
  sheet.add("mtu_capacity", "Largest MTU", bytes_of(info.mtu_capacity));
  sheet.add("vls", "Virtual lanes", unsigned{settings.vls});
  sheet.add("vl_capacity", "Most virtual lanes", unsigned{info.vl_capacity});
  if (!fabric[id].is_end_port()) {
    sheet.add("enforces_inbound", "Checks P_Keys in", settings.enforce_inbound);
    sheet.add("enforces_outbound", "Checks P_Keys out", settings.enforce_outbound);
    return;
  }
  sheet.add("gid", "GID", Gid{settings.prefix, raw(fabric[id].guid)});
  sheet.add("sm_lid", "SM's LID", settings.sm_lid);
  sheet.add("is_sm", "Runs an SM", info.capabilities.has(Capability::is_sm));
}

void add_live_facts(const SeenSubnet& seen, PortId id, PortSheet& sheet, Console& console) {
  const Fabric& fabric = seen.fabric;
  TableCache cache;
  seen.live->read_tables(fabric, pkey_places(fabric, id), cache, console);
  if (auto keys = cached_pkeys(fabric, id, cache); keys && !keys->empty()) {
    while (keys->size() > 1 && !is_valid(keys->back())) keys->pop_back();
    sheet.add("pkeys", "P_Keys, by index", *keys);
  }
  discovery::FabricCounters counters;
  if (is_addressable(fabric, fabric.origin()))
    counters = diagnosis::read_counters(seen, std::array{id}, console);
  sheet.json.set("counters", totals_json(counters, id));
  for (const auto& [counter, name, standard] : mad::counter_names()) {
    const auto reading = counters[id] ? (*counters[id])[counter] : std::nullopt;
    if (!reading) continue;
    const bool in_bytes = name.ends_with("_bytes");
    sheet.table.add_fact(
        std::string{standard},
        {to_text(*reading) + (in_bytes ? " bytes" : ""),
         counts_errors(counter) && reading->value > 0 ? Style::warning : Style::plain});
  }
}

void show_port(const SeenSubnet& seen, PortId id, Console& console) {
  const Fabric& fabric = seen.fabric;
  const Port& end = fabric[fabric.end_port_of(id)];
  PortSheet sheet;
  sheet.json.set("port", port_json(fabric, id)).set("peer", port_json(fabric, fabric[id].peer));
  add_link_fields(fabric, id, sheet.json);
  sheet.table.add_fact("Far end", far_end_cell(fabric, id));
  sheet.table.add_fact("State", state_cell(fabric, id));
  sheet.table.add_fact("Link", mode_cell(fabric, id));
  sheet.add("port_guid", "Port GUID", end.guid);
  sheet.add("lid", "LID", end.info.settings.lids.base);
  sheet.add("lmc", "LMC", unsigned{end.info.settings.lids.lmc});
  if (state_is_known(fabric[id])) add_settings(fabric, id, sheet);
  if (seen.live) add_live_facts(seen, id, sheet, console);
  if (console.wants_json()) return console.print(sheet.json);
  console.line({name_of(fabric, id), Style::strong});
  console.print(sheet.table, "  ");
}

[[noreturn]] void fail_at(const Fabric& fabric, PortId id, Code code, std::string fault,
                          std::string cure) {
  throw Error{{code, name_of(fabric, id), std::move(fault), std::move(cure), fabric.keys({id})}};
}

// False if no answer came, which can happen when the Set takes down the link that it travelled on.
bool set_port(const SeenSubnet& seen, PortId id, mad::PortAction action) {
  const Fabric& fabric = seen.fabric;
  const PortInfo& info = fabric[id].info;
  const auto agent = seen.live->agent(fabric.key(id));
  if (!agent)
    fail_at(fabric, id, "node-silent", "does not answer", "Run `weft doctor` for details.");
  PortSettings settings = info.settings;
  if (settings.mtu == Mtu::unknown) settings.mtu = Mtu::b256;  // a NeighborMTU of 0 is refused
  bool answered = false;
  std::uint16_t status = 0;
  mad::Batch batch{seen.live->session().window()};
  batch.ask(mad::smp_set(*agent, mad::Attribute::port_info,
                         mad::port_info_modifier(fabric[id].number, info.capabilities),
                         mad::encode_port_info(info, settings, action)),
            [&](const mad::Reply& reply) {
              status = reply.status;
              answered = reply.answered;
            });
  seen.live->session().run(batch);
  if (status == 0) return answered;
  fail_at(fabric, id, "write-refused",
          fmt::format("refused the change, with status {:#06x}", status),
          settings.lids.base == no_lid && fabric[id].is_end_port()
              ? "Some adapters refuse until a subnet manager has given the port a LID."
              : "");
}

class PortCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {
        .name = "port",
        .summary = "Show one port in full, or enable, disable or reset it",
        .details =
            "A local port can also be named by its adapter, as in mlx5_0:1, which works\n"
            "even while it is disabled. The command asks before it cuts any host off.",
        .examples = "weft port leaf1:7\nweft port leaf1:7 --disable\nweft port mlx5_0:1 --enable"};
  }

  void declare(Options& options) override {
    or_ipoib_address(
        options.text("PLACE", "", words_, "The port, as NODE:PORT (default: the local port)"));
    options.flag("--enable", enable_, "Put a disabled port back into Polling");
    options.flag("--disable", disable_,
                 "Take the link down until it is enabled, or its node restarts");
    options.flag("--reset", reset_, "Take the link down, and let it train again");
    options.flag("-y,--yes", yes_, "Do not ask, even if hosts are cut off");
    source_.declare(options);
  }

  Exit run(Console& console) override {
    return for_each_node(words_, console, [&, given = source_](const std::string& name) {
      source_ = given;
      words_ = name;
      return run_once(console);
    });
  }

 private:
  Exit run_once(Console& console) {
    const int actions = int{enable_} + int{disable_} + int{reset_};
    if (actions > 1 || (actions == 1 && !source_.is_live())) {
      refuse_usage("port", "takes one of --enable, --disable and --reset, and none with --from",
                   "");
    }
    if (words_.empty() && (!source_.is_live() || (actions > 0 && source_.ca.empty()))) {
      refuse_usage("port", "needs a port",
                   "For example, run `weft port leaf1:7` or `weft port mlx5_0:1`.");
    }
    if (source_.is_live()) take_local_name();
    const SeenSubnet seen = source_.subnet_with(
        words_.empty() ? std::vector<std::string>{} : std::vector{words_}, console);
    const PortId id = words_.empty() ? seen.fabric.origin() : resolve_port(seen.fabric, words_);
    if (seen.live && seen.fabric[id].info.state == PortState::unknown) {
      fail_at(seen.fabric, id, "no-such-port", "is not in this subnet",
              "An adapter's port answers only on its own link. On its host, run `weft port "
              "mlx5_0:2` or the like.");
    }
    if (actions == 1) return change(seen, id, console);
    show_port(seen, id, console);
    return Exit::fine;
  }

  void take_local_name() {
    const std::vector<mad::LocalPort> ports = mad::list_local_ports().ports;
    const auto is_named = [&](const mad::LocalPort& port) { return port.device.adapter == words_; };
    if ((enable_ || disable_ || reset_) && !source_.port &&
        std::ranges::count_if(ports, is_named) > 1) {
      refuse_usage(words_, "has several ports", fmt::format("Say which, as in {}:1.", words_));
    }
    for (const mad::LocalPort& port : ports) {
      const auto& [adapter, number] = port.device;
      const bool is_this_port =
          words_ == name_of(port) || words_ == fmt::format("{}:{}", adapter, number);
      if (!is_this_port && words_ != adapter) continue;
      source_.ca = adapter;
      if (is_this_port) source_.port = raw(number);
      return words_.clear();
    }
  }

  void ask_first(const Fabric& fabric, PortId id, Console& console) const {
    const std::vector<std::string> hosts = hosts_cut_off(fabric, id);
    if (yes_ || (hosts.empty() && fabric[id].gap == Gap::none)) return;
    const std::string harm =
        fmt::format("would cut off {}{}", hosts.empty() ? "whatever is behind it" : some_of(hosts),
                    reset_ ? " for some seconds" : "");
    if (console.confirm(fmt::format("Taking {} down {}. Go on?", name_of(fabric, id), harm)))
      return;
    fail_at(fabric, id, "would-cut-off", "is left as it is: taking it down " + harm,
            "Give --yes to do it anyway.");
  }

  Exit change(const SeenSubnet& seen, PortId id, Console& console) const {
    const Fabric& fabric = seen.fabric;
    const std::string place = name_of(fabric, id);
    if (fabric[id].number == management_port)
      refuse_usage(place, "has no cable", "Give a port from 1 up.");
    const bool is_disabled = fabric[id].info.physical_state == PhysicalState::disabled;
    if (reset_ && is_disabled)
      refuse_usage(place, "is Disabled, so it has no link to reset", "Use --enable.");
    const std::string done = enable_ ? "enabled" : disable_ ? "disabled" : "reset";
    const bool changes = reset_ || is_disabled == enable_;
    bool confirmed = true;
    if (changes) {
      if (!enable_) ask_first(fabric, id, console);
      const mad::PortAction action{
          .state = reset_ ? PortState::down : PortState::unknown,
          .physical_state = disable_ ? PhysicalState::disabled : PhysicalState::polling};
      confirmed = set_port(seen, id, action) || (!enable_ && link_went_down(seen, id, console));
    }
    if (!confirmed) {
      fail_at(fabric, id, "write-unanswered", "did not answer, and is not seen to have changed",
              "If the subnet has an M_Key, give it with --m-key.");
    }
    if (console.wants_json()) {
      console.print(Json{{"port", port_json(fabric, id)}, {"done", done}, {"changed", changes}});
    } else {
      console.line(fmt::format("{} {} {}.", place, changes ? "is now" : "was already", done));
    }
    return Exit::fine;
  }

  static bool link_went_down(const SeenSubnet& seen, PortId id, Console& console) {
    const Fabric now = seen.live->discover(console);
    const auto port = now.find_port(seen.fabric.key(id));
    return !port || now[*port].info.state < seen.fabric[id].info.state;
  }

  FabricSource source_;
  std::string words_;
  bool enable_{}, disable_{}, reset_{}, yes_{};
};

}  // namespace

std::unique_ptr<Command> port_command() { return std::make_unique<PortCommand>(); }

}  // namespace weft
