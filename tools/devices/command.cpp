// weft devices: what ibstat, ibv_devices and ibv_devinfo show, in one place.
#include "tools/cli/command.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "host/inventory.hpp"

namespace weft {
namespace {

using devices::Device, devices::DevicePortFacts, devices::GidEntry;

template <typename Items>
std::string comma_list(const Items& items) {
  return fmt::format("{}", fmt::join(items, ", "));
}

const char* link_layer_of(const mad::LocalPort& port) {
  return port.infiniband ? "InfiniBand" : "Ethernet";
}

std::vector<PKey> used_pkeys(const mad::LocalPort& port) {
  std::vector<PKey> keys = port.pkeys;
  while (!keys.empty() && !is_valid(keys.back())) keys.pop_back();
  return keys;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json gid_json(const GidEntry& entry) {
  return {{"index", entry.index},
          {"gid", entry.gid},
          {"type", entry.type},
          {"netdev", text_or_null(entry.netdev)}};
}

Json device_port_json(const DevicePortFacts& facts) {
  const mad::LocalPort& port = facts.port;
  return {{"port", port.device.number},
          {"link_layer", link_layer_of(port)},
          {"state", port.state},
          {"physical_state", port.physical_state},
          {"rate_gbps", in_gbps(port.rate)},
          {"mode", facts.mode},
          {"active_mtu", facts.active_mtu},
          {"max_mtu", facts.max_mtu},
          {"guid", port.guid},
          {"lid", port.lids.base},
          {"lmc", port.lids.lmc},
          {"sm_lid", port.sm_lid},
          {"capability_mask", fmt::format("{:#010x}", port.capabilities.bits)},
          {"runs_sm", port.infiniband && port.capabilities.has(Capability::is_sm)},
          {"pkeys", used_pkeys(port)},
          {"gids", Json::array(facts.gids, gid_json)},
          {"netdevs", facts.netdevs},
          {"default_roce_mode", text_or_null(facts.default_roce_mode)},
          {"complete", facts.complete},
          {"not_manageable", mad::why_unfit(port)}};
}

Json device_json(const Device& device) {
  Json verbs;
  if (const auto& limits = device.limits) {
    verbs = {{"vendor_id", limits->vendor_id},       {"vendor_part_id", limits->part_id},
             {"max_qp", limits->queue_pairs},        {"max_qp_wr", limits->work_requests},
             {"max_cq", limits->completion_queues},  {"max_mr", limits->memory_regions},
             {"max_mr_size", limits->largest_region}};
  }
  return {{"name", device.name},
          {"transport", device.transport},
          {"description", device.description},
          {"model", text_or_null(device.model)},
          {"board", text_or_null(device.board)},
          {"firmware", text_or_null(device.firmware)},
          {"hardware", text_or_null(device.hardware)},
          {"node_guid", device.node_guid},
          {"system_guid", device.system_guid},
          {"verbs", verbs},
          {"ports", Json::array(device.ports, device_port_json)}};
}

void add_infiniband_facts(TextTable& sheet, const mad::LocalPort& port) {
  sheet.add_fact("Port GUID", to_string(port.guid));
  sheet.add_fact("LID", fmt::format("{}, LMC {}", port.lids.base, port.lids.lmc));
  sheet.add_fact("SM LID",
                 fmt::format("{}{}", port.sm_lid,
                             port.capabilities.has(Capability::is_sm) ? "; an SM runs here" : ""));
  sheet.add_fact("Capabilities", fmt::format("{:#010x}", port.capabilities.bits));
  sheet.add_fact("P_Keys", comma_list(used_pkeys(port)));
  if (const auto why = mad::why_unfit(port)) {
    sheet.add_fact("Note",
                   {to_string(Problem{.fault = why->fault, .cure = why->cure}), Style::warning});
  } else if (port.state == PortState::init) {
    sheet.add_fact(
        "Note", {"no subnet manager has set this port up. If `weft sms` lists none, start weftd.",
                 Style::warning});
  }
}

void print_device_port(const DevicePortFacts& facts, Console& console) {
  const mad::LocalPort& port = facts.port;
  std::string link = fmt::format(" ({})", port.physical_state);
  if (port.state > PortState::down && port.rate != Rate{}) link += fmt::format(", {}", port.rate);
  if (port.state > PortState::down && port.infiniband && facts.mode) {
    link += fmt::format(" ({})", *facts.mode);
  }
  console.line_of(
      {{fmt::format("  Port {}", port.device.number), Style::strong},
       fmt::format(": {}, ", link_layer_of(port)),
       {to_string(port.state), port.state == PortState::active ? Style::good : Style::warning},
       link});

  TextTable sheet;
  if (port.infiniband && facts.complete) add_infiniband_facts(sheet, port);
  if (!facts.complete)
    sheet.add_fact("Note", {"sysfs does not give its addresses.", Style::warning});
  if (facts.max_mtu != Mtu::unknown) {
    sheet.add_fact("MTU", fmt::format("{} of {}", facts.active_mtu, facts.max_mtu));
  }
  sheet.add_fact("Netdev", comma_list(facts.netdevs));
  sheet.add_fact("rdma_cm uses", facts.default_roce_mode);
  for (const GidEntry& entry : facts.gids) {
    sheet.add_fact(fmt::format("GID {}", entry.index),
                   port.infiniband
                       ? to_string(entry.gid)
                       : fmt::format("{} ({} on {})", entry.gid, entry.type, entry.netdev));
  }
  console.print(sheet, "    ");
}

void print_device(const Device& device, Console& console) {
  console.line_of({{device.name, Style::strong}, fmt::format(": {} transport", device.transport)});
  TextTable sheet;
  sheet.add_fact("Description", device.description);
  sheet.add_fact("Model", device.model);
  sheet.add_fact("Board", device.board);
  sheet.add_fact("Firmware", device.firmware);
  sheet.add_fact("Hardware", device.hardware);
  const bool complete = std::ranges::all_of(device.ports, &DevicePortFacts::complete);
  for (const auto& [label, guid] :
       {std::pair{"Node GUID", device.node_guid}, std::pair{"System GUID", device.system_guid}}) {
    if (complete || guid != Guid{}) sheet.add_fact(label, to_string(guid));
  }
  if (const auto& limits = device.limits) {
    sheet.add_fact("Vendor", fmt::format("{:#06x}, part {}", limits->vendor_id, limits->part_id));
    sheet.add_fact("Limits", fmt::format("{} QPs of {} requests, {} CQs, {} MRs",
                                         limits->queue_pairs, limits->work_requests,
                                         limits->completion_queues, limits->memory_regions));
  }
  console.print(sheet, "  ");
  for (const DevicePortFacts& facts : device.ports) print_device_port(facts, console);
}

class DevicesCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "devices",
            .summary = "Show this host's RDMA devices and their ports",
            .details =
                "It lists InfiniBand, RoCE and iWARP devices. It sends no packet and needs no\n"
                "privilege. It exits 1 if there is no device.",
            .examples = "weft devices\nweft devices mlx5_0 --json"};
  }

  void declare(Options& options) override {
    options.text("NAME", "", name_, "Show only this device");
  }

  Exit run(Console& console) override {
    const mad::LocalHost host = mad::list_local_ports();
    std::vector<Device> found = devices::take_inventory(host);
    if (!name_.empty()) keep_named(found);

    if (console.wants_json()) {
      console.print(Json::object().set("devices", Json::array(found, device_json)));
    } else {
      for (const Device& device : found) {
        if (&device != &found.front()) console.line();
        print_device(device, console);
      }
    }
    if (!found.empty()) return Exit::fine;
    console.warn(mad::why_none_fit(host));
    return Exit::problems_found;
  }

 private:
  void keep_named(std::vector<Device>& found) const {
    std::vector<std::string> names;
    for (const Device& device : found) names.push_back(device.name);
    std::erase_if(found, [this](const Device& device) { return device.name != name_; });
    if (!found.empty()) return;
    throw Error{{"no-such-port", name_, "is not an RDMA device of this host",
                 names.empty() ? "It has none." : fmt::format("It has {}.", comma_list(names))}};
  }

  std::string name_;
};

}  // namespace

std::unique_ptr<Command> devices_command() { return std::make_unique<DevicesCommand>(); }

}  // namespace weft
