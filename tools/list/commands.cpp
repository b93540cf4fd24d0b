// weft hosts, switches and links: the lists that ibhosts, ibswitches and iblinkinfo give.
#include <algorithm>
#include <utility>

#include "fabric/hosts.hpp"
#include "fabric/names.hpp"
#include "fabric/port_labels.hpp"
#include "fabric/resolve.hpp"
#include "tools/cli/cluster_view.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/cli/source.hpp"
#include "tools/list/machines.hpp"
#include "tools/list/switch_health.hpp"

namespace weft {
namespace {

// A listing of the whole fabric, or of the nodes and ports that are named.
class Listing : public Command {
 public:
  void declare(Options& options) override {
    or_ipoib_address(
        options.list("NODE", "", named_,
                     "Show only this node (a name, LID, GUID or IPoIB address) or NODE:PORT"));
    source_.declare(options);
  }

  Exit run(Console& console) override {
    std::vector<SeenSubnet> subnets = source_.subnets(console);
    cluster = subnets.front().cluster;
    fabric = cluster ? cluster->cabling : merged_fabric(std::exchange(subnets, {}), console);
    for (const std::string& words : named_) {
      const std::vector<NamedPlace> places = resolve_all(fabric, words);
      chosen_.insert(chosen_.end(), places.begin(), places.end());
    }
    const std::vector<PortId> ports = select();
    print(ports, console);
    if (!console.wants_json() && (named_.empty() || ports.empty())) {
      cluster ? print_summary(*cluster, console) : print_summary(fabric, console);
    }
    return Exit::fine;
  }

 protected:
  virtual void print(const std::vector<PortId>& ports, Console& console) const {
    if (console.wants_json()) {
      const auto to_item = [this](PortId port) {
        Json object = item(port);
        if (cluster) add_cable_fields(*cluster, port, object);
        return object;
      };
      return console.print(Json::object().set(about().name, Json::array(ports, to_item)));
    }
    TextTable table{headings()};
    if (cluster) table.headings.emplace_back("MASTER");
    for (const PortId port : ports) {
      table.add(row(port));
      if (cluster) table.rows.back().push_back(master_cell(*cluster, port));
    }
    if (!ports.empty()) console.print(table);
  }

  [[nodiscard]] virtual std::vector<PortId> select() const = 0;
  [[nodiscard]] virtual std::vector<std::string> headings() const = 0;
  [[nodiscard]] virtual std::vector<Styled> row(PortId port) const = 0;
  [[nodiscard]] virtual Json item(PortId port) const = 0;

  [[nodiscard]] bool is_chosen(PortId port) const { return named_.empty() || is_named(port); }

  [[nodiscard]] bool is_named(PortId port) const {
    return std::ranges::any_of(chosen_, [&](NamedPlace place) {
      return place.port == no_port ? port != no_port && place.node == fabric[port].node
                                   : place.port == port;
    });
  }

  [[nodiscard]] std::string lid_text(PortId port) const {
    const Lid lid = lid_of(fabric, port);
    return is_unicast(lid) ? to_string(lid) : "-";
  }

  [[nodiscard]] const FabricSource& source() const { return source_; }
  [[nodiscard]] const std::vector<std::string>& named() const { return named_; }

  [[nodiscard]] Styled state_of(PortId port) const {
    return cluster ? state_cell(*cluster, port) : state_cell(fabric, port);
  }

  void declare_cluster(Options& options) { source_.declare_cluster(options); }

  Fabric fabric;
  std::shared_ptr<const cluster::Cluster> cluster;  // with --cluster, and `fabric` is its cabling

 private:
  FabricSource source_;
  std::vector<std::string> named_;
  std::vector<NamedPlace> chosen_;
};

class HostsCommand final : public Listing {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "hosts",
            .summary = "List the hosts' ports and where they are plugged in",
            .details =
                "Naming a switch lists the hosts on it. A router or an aggregation node is "
                "no\nhost, and is listed only if it is named.",
            .examples =
                "weft hosts\nweft hosts --by-host\nweft hosts leaf3\nweft hosts --from fabric.net "
                "--json"};
  }

  void declare(Options& options) override {
    options.flag("--by-host", by_host_, "Give one line for each machine, with all its adapters");
    options.flag("--rails", rails_, "Give one line for each rail, with the leaves that carry it");
    Listing::declare(options);
    declare_cluster(options);
  }

 private:
  void print(const std::vector<PortId>& ports, Console& console) const override {
    if (by_host_ && rails_)
      refuse_usage("--rails", "contradicts --by-host", "Give only one of them.");
    if (by_host_) return print_by_host(fabric, ports, console);
    if (rails_) return print_rails(fabric, ports, console);
    Listing::print(ports, console);
  }

  [[nodiscard]] std::vector<PortId> select() const override {
    std::vector<PortId> ports;
    for (const NodeId node : sorted_by_name(fabric, fabric.adapters())) {
      for (const PortId port : fabric.external_ports(node)) {
        const bool is_wanted = is_host_adapter(fabric[node])
                                   ? is_chosen(port) || is_chosen(fabric.attachment(port))
                                   : is_named(port);
        if (fabric[port].is_end_port() && is_wanted) ports.push_back(port);
      }
    }
    return ports;
  }

  [[nodiscard]] std::vector<std::string> headings() const override {
    return {"HOST", ">PORT", ">LID", "PORT GUID", "STATE", "LINK", "CABLED TO"};
  }

  [[nodiscard]] std::vector<Styled> row(PortId id) const override {
    const Port& port = fabric[id];
    return {name_of(fabric, port.node),
            to_string(port.number),
            lid_text(id),
            {to_string(port.guid), Style::faint},
            state_of(id),
            mode_cell(fabric, id),
            far_end_cell(fabric, id)};
  }

  [[nodiscard]] Json item(PortId id) const override {
    const Port& port = fabric[id];
    const std::string host = usable_host_name(fabric[port.node]);
    const std::string adapter = adapter_name(fabric[port.node]);
    Json object = port_json(fabric, id);
    if (const cluster::Member* member = cluster ? cluster->host_of(id) : nullptr) {
      object.set("host_state", to_string(member->state));
    }
    object.set("host", host.empty() ? Json{} : Json(host))
        .set("adapter", adapter.empty() ? Json{} : Json(adapter))
        .set("description", fabric[port.node].description)
        .set("port_guid", port.guid)
        .set("lmc", port.info.settings.lids.lmc);
    add_link_fields(fabric, id, object);
    return object.set("peer", port_json(fabric, port.peer));
  }

  bool by_host_{};
  bool rails_{};
};

class SwitchesCommand final : public Listing {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "switches",
            .summary = "List the switches and how their ports are used",
            .examples =
                "weft switches\nweft switches --health\nweft switches --from fabric.net --json"};
  }

  void declare(Options& options) override {
    options.flag("--health", health_,
                 "Give each one's model, serial number, firmware, uptime, temperature and fans");
    Listing::declare(options);
  }

  Exit run(Console& console) override {
    if (!health_) return Listing::run(console);
    print_switch_health(source(), named(), console);
    return Exit::fine;
  }

 private:
  struct Use {
    unsigned hosts{};
    unsigned switches{};
    unsigned others{};  // routers and aggregation nodes
    unsigned unused{};
  };

  [[nodiscard]] Use use_of(PortId management) const {
    Use use;
    for (const PortId id : fabric.external_ports(fabric[management].node)) {
      const PortId peer = fabric[id].peer;
      if (peer == no_port) {
        ++use.unused;
      } else if (const Node& far = fabric.node_of(peer); far.is_switch()) {
        ++use.switches;
      } else {
        ++(is_host_adapter(far) ? use.hosts : use.others);
      }
    }
    return use;
  }

  [[nodiscard]] std::vector<PortId> select() const override {
    std::vector<PortId> ports;
    for (const NodeId node : sorted_by_name(fabric, fabric.switches())) {
      if (is_chosen(fabric[node].first_port)) ports.push_back(fabric[node].first_port);
    }
    return ports;
  }

  [[nodiscard]] std::vector<std::string> headings() const override {
    return {"SWITCH", ">LID", "GUID", ">PORTS", ">TO HOSTS", ">TO SWITCHES", ">UNUSED"};
  }

  [[nodiscard]] std::vector<Styled> row(PortId id) const override {
    const Node& node = fabric.node_of(id);
    const Use use = use_of(id);
    return {name_of(node),
            lid_text(id),
            {to_string(node.guid()), Style::faint},
            std::to_string(node.info.port_count),
            std::to_string(use.hosts),
            std::to_string(use.switches),
            std::to_string(use.unused)};
  }

  [[nodiscard]] Json item(PortId id) const override {
    const Node& node = fabric.node_of(id);
    const Use use = use_of(id);
    return {{"name", name_of(node)},
            {"guid", node.guid()},
            {"lid", lid_of(fabric, id)},
            {"description", node.description},
            {"vendor_id", node.info.vendor_id},
            {"device_id", node.info.device_id},
            {"port_count", node.info.port_count},
            {"ports_to_hosts", use.hosts},
            {"ports_to_switches", use.switches},
            {"ports_to_others", use.others},
            {"ports_unused", use.unused}};
  }

  bool health_{};
};

class LinksCommand final : public Listing {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "links",
            .summary = "List the cables, with their state, width and speed",
            .examples =
                "weft links\nweft links --cluster\nweft links leaf3 --all\nweft links --from "
                "fabric.net --json"};
  }

  void declare(Options& options) override {
    options.flag("-a,--all", all_, "Also list the ports that have no link");
    Listing::declare(options);
    declare_cluster(options);
  }

 private:
  // Each cable is listed once: from the end that was named, or else preferably from a switch.
  [[nodiscard]] std::vector<PortId> select() const override {
    std::vector<PortId> ports;
    std::vector<bool> listed(fabric.ports().size());
    for (const IdRange<NodeId> nodes : {fabric.switches(), fabric.adapters()}) {
      for (const NodeId node : sorted_by_name(fabric, nodes)) {
        for (const PortId id : fabric.external_ports(node)) {
          const Port& port = fabric[id];
          const bool has_link = port.is_cabled() || port.gap != Gap::none;
          if (listed[raw(id)] || !is_chosen(id) || !(has_link || all_)) continue;
          ports.push_back(id);
          if (port.is_cabled()) listed[raw(port.peer)] = true;
        }
      }
    }
    return ports;
  }

  [[nodiscard]] std::vector<std::string> headings() const override {
    return {"FROM", ">PORT", "STATE", "LINK", ">RATE", "TO"};
  }

  [[nodiscard]] std::vector<Styled> row(PortId id) const override {
    const Rate rate = running_mode(fabric, id).rate();
    return {name_of(fabric, fabric[id].node),
            number_and_socket(fabric, id),
            state_of(id),
            mode_cell(fabric, id),
            rate == Rate{} ? "-" : to_string(rate),
            far_end_cell(fabric, id)};
  }

  [[nodiscard]] Json item(PortId id) const override {
    Json object{{"from", port_json(fabric, id)}, {"to", port_json(fabric, fabric[id].peer)}};
    add_link_fields(fabric, id, object);
    return object;
  }

  bool all_{};
};

}  // namespace

std::unique_ptr<Command> hosts_command() { return std::make_unique<HostsCommand>(); }
std::unique_ptr<Command> switches_command() { return std::make_unique<SwitchesCommand>(); }
std::unique_ptr<Command> links_command() { return std::make_unique<LinksCommand>(); }

}  // namespace weft
