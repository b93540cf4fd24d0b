// weft ipoib shows and checks the IPoIB interfaces, and weft ipoib setup prints the commands that
// configure one.
#include "tools/cli/command.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "tools/ipoib/plan_command.hpp"
#include "tools/ipoib/setup.hpp"

namespace weft::ipoib {
namespace {

Problem no_interfaces() {
  return {"no-ipoib", "this host", "has no IPoIB interface",
          "Run `modprobe ib_ipoib` as root, and name it in /etc/modules-load.d/."};
}

const Interface& named(const std::vector<Interface>& interfaces, const std::string& name) {
  const auto found = std::ranges::find(interfaces, name, &Interface::name);
  if (found != interfaces.end()) return *found;
  throw Error{{"no-such-interface", name, "is not an IPoIB interface", "`weft ipoib` lists them."}};
}

std::vector<std::string> prefix_texts(const Interface& interface) {
  std::vector<std::string> texts;
  for (const Prefix& prefix : interface.prefixes) texts.push_back(to_string(prefix));
  return texts;
}

const char* mode_name(const Interface& interface) {
  return interface.connected_mode ? "connected" : "datagram";
}

Json interface_json(const Interface& interface) {
  const Group& group = interface.group;
  const bool found = group.known == Group::Known::found;
  return {{"name", interface.name},
          {"parent", interface.parent.empty() ? Json() : Json(interface.parent)},
          {"ca", interface.port ? Json(interface.port->device.adapter) : Json()},
          {"port", interface.port ? Json(interface.port->device.number) : Json()},
          {"up", interface.up},
          {"joined", interface.joined},
          {"mode", mode_name(interface)},
          {"mtu", interface.mtu},
          {"max_mtu", interface.largest_mtu()},
          {"pkey", interface.pkey},
          {"link_address", to_string(interface.address)},
          {"qpn", interface.address.queue_pair},
          {"prefix", fmt::format("{:#018x}", interface.address.gid.prefix)},
          {"guid", interface.address.guid()},
          {"group",
           {{"mgid", interface.broadcast},
            {"mtu", found ? Json(bytes_of(group.mtu)) : Json()},
            {"rate_gbps", found ? Json(in_gbps(group.rate)) : Json()}}},
          {"addresses", prefix_texts(interface)}};
}

std::string mtu_text(const Interface& interface) {
  const std::optional<unsigned> largest = interface.largest_mtu();
  if (!largest) return fmt::format("{}; the group's limit is unknown", interface.mtu);
  const std::string limit = interface.connected_mode
                                ? "connected mode"
                                : fmt::format("datagram mode on a {} group", interface.group.mtu);
  if (interface.mtu == *largest) return fmt::format("{}, the most for {}", interface.mtu, limit);
  return fmt::format("{}, where {} allows {}", interface.mtu, limit, *largest);
}

void print_interface(const Interface& interface, Console& console) {
  const Styled state = !interface.up      ? Styled{"down", Style::faint}
                       : interface.joined ? Styled{"up, joined", Style::good}
                                          : Styled{"up, not joined", Style::bad};
  console.line_of({{interface.name, Style::strong},
                   interface.port ? " on " + name_of(*interface.port) : "",
                   ": ",
                   state});
  const LinkAddress& address = interface.address;
  const Group& group = interface.group;
  std::string group_text = weft::to_string(interface.broadcast);
  if (group.known == Group::Known::missing) group_text += ", unknown to the SA";
  if (group.known == Group::Known::found) {
    group_text += fmt::format(", MTU {}, {}", group.mtu, group.rate);
  }
  TextTable table;
  table.add({"mode", mode_name(interface)});
  table.add({"MTU", mtu_text(interface)});
  table.add({"P_Key", weft::to_string(interface.pkey)});
  table.add({"link address", to_string(address)});
  table.add({"", fmt::format("QPN {:#08x}, prefix {:#018x}, GUID {}", address.queue_pair,
                             address.gid.prefix, address.guid())});
  table.add({"group", group_text});
  table.add({"addresses", interface.prefixes.empty()
                              ? "none; `weft ipoib setup ADDRESS` prints the commands"
                              : fmt::format("{}", fmt::join(prefix_texts(interface), ", "))});
  console.print(table, "  ");
}

class SetupCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "setup",
            .summary = "Print the commands that set an interface up",
            .details =
                "It changes nothing itself. What the ip commands set lasts until a reboot, and\n"
                "what the nmcli commands set is permanent.",
            .examples =
                "weft ipoib setup 10.0.0.1/24 | sudo sh\n"
                "weft ipoib setup 10.0.2.1/24 --pkey 0x8002 --nmcli"};
  }

  void declare(Options& options) override {
    options.text("ADDRESS", "", prefix_, "The address and prefix length, as in 10.0.0.1/24")
        .required();
    options.text("-i,--interface", "NAME", parent_,
                 "Use this parent interface, if there are several");
    options.number("--pkey", pkey_, "Make a child interface for this P_Key", {1, 0xFFFF});
    options.flag("--connected", connected_, "Use connected mode, which ConnectX-4 and later lack");
    options.flag("--nmcli", nmcli_, "Print nmcli commands instead of ip commands");
  }

  Exit run(Console& console) override {
    const Prefix prefix = parse_prefix(prefix_);
    if (pkey_ && !is_valid(PKey{*pkey_})) refuse_usage("--pkey", "names no partition", "");
    const std::vector<Interface> interfaces = list_interfaces();
    const Interface& parent = choose_parent(interfaces);
    Setup setup{parent.name, prefix, std::nullopt, connected_};
    if (pkey_ && partition_of(PKey{*pkey_}) != partition_of(parent.pkey)) setup.pkey = PKey{*pkey_};

    const std::vector<std::string> ip = ip_commands(setup, interfaces);
    const std::vector<std::string> nmcli = nmcli_commands(setup);
    if (console.wants_json()) {
      console.print(Json{{"interface", setup.name()}, {"ip", ip}, {"nmcli", nmcli}});
    } else {
      for (const std::string& command : nmcli_ ? nmcli : ip) console.line(command);
    }
    return Exit::fine;
  }

 private:
  [[nodiscard]] const Interface& choose_parent(const std::vector<Interface>& interfaces) const {
    if (interfaces.empty()) throw Error{no_interfaces()};
    if (!parent_.empty()) {
      const Interface& chosen = named(interfaces, parent_);
      if (chosen.parent.empty()) return chosen;
      refuse_usage(parent_, "is a partition's interface",
                   fmt::format("Use --interface {} --pkey {}.", chosen.parent, chosen.pkey));
    }
    std::vector<std::string> names;
    for (const Interface& interface : interfaces) {
      if (interface.parent.empty()) names.push_back(interface.name);
    }
    if (names.size() == 1) return named(interfaces, names.front());
    refuse_usage("this host", fmt::format("has the interfaces {}", fmt::join(names, ", ")),
                 "Choose one with --interface.");
  }

  std::string prefix_;
  std::string parent_;
  std::optional<std::uint16_t> pkey_;
  bool connected_{};
  bool nmcli_{};
};

class IpoibCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "ipoib",
            .summary = "Show and check this host's IP-over-InfiniBand interfaces",
            .details =
                "It exits 1 if an interface has a problem. The MTU and rate of the broadcast\n"
                "groups come from the SA, and querying it usually requires root.",
            .examples = "weft ipoib\nweft ipoib setup 10.0.2.1/24 --pkey 0x8002"};
  }

  [[nodiscard]] Commands subcommands() const override {
    return make_commands(std::make_unique<SetupCommand>(), plan_command());
  }

  Exit run(Console& console) override {
    std::vector<Interface> interfaces = list_interfaces();
    for (const Problem& problem : ask_for_groups(interfaces)) console.warn(problem);
    const auto problems = interfaces.empty() ? std::vector{no_interfaces()} : check(interfaces);
    if (console.wants_json()) {
      console.print(
          Json{{"interfaces", Json::array(interfaces, interface_json)}, {"problems", problems}});
    } else {
      for (const Interface& interface : interfaces) {
        if (&interface != &interfaces.front()) console.line();
        print_interface(interface, console);
      }
      console.warn(problems);
    }
    return problems.empty() ? Exit::fine : Exit::problems_found;
  }
};

}  // namespace
}  // namespace weft::ipoib

namespace weft {
std::unique_ptr<Command> ipoib_command() { return std::make_unique<ipoib::IpoibCommand>(); }
}  // namespace weft
