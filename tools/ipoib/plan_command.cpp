#include "tools/ipoib/plan_command.hpp"

#include "fabric/names.hpp"
#include "tools/cli/cluster_source.hpp"
#include "tools/cli/cluster_view.hpp"
#include "tools/cli/source.hpp"
#include "tools/ipoib/plan_script.hpp"

namespace weft::ipoib {
namespace {

constexpr std::string_view rdma_caveat =
    "IP reaches every host at its own address. RDMA reaches only a neighbour, at its address on "
    "the cable.";

Json plan_json(const AddressPlan& plan, const Fabric& fabric) {
  const auto end_json = [&](const AddressPlan::End& end) {
    return Json{{"host", plan.hosts[end.host].name},
                {"port", fabric[end.port].number},
                {"port_guid", fabric[end.port].guid},
                {"address", dotted(end.address)}};
  };
  const auto host_json = [](const AddressPlan::Host& host) {
    return Json{{"name", host.name}, {"address", dotted(host.address)}};
  };
  const auto cable_json = [&](const AddressPlan::Cable& cable) {
    return Json{{"network", to_string(cable.network)}, {"ends", Json::array(cable.ends, end_json)}};
  };
  return {{"network", to_string(plan.network)},
          {"host_network", to_string(plan.host_network)},
          {"hosts", Json::array(plan.hosts, host_json)},
          {"cables", Json::array(plan.cables, cable_json)}};
}

void print_plan(const AddressPlan& plan, const Fabric& fabric, std::string_view indent,
                Console& console) {
  TextTable hosts{{"HOST", "OWN ADDRESS"}};
  for (const AddressPlan::Host& host : plan.hosts) hosts.add({host.name, dotted(host.address)});
  TextTable cables{{"CABLE", "ONE END", "ADDRESS", "OTHER END", "ADDRESS"}};
  for (const auto& [network, ends] : plan.cables) {
    cables.add({to_string(network), name_of(fabric, ends[0].port), dotted(ends[0].address),
                name_of(fabric, ends[1].port), dotted(ends[1].address)});
  }
  const std::string gap{indent.substr(0, 1)};
  for (const TextTable& table : {hosts, cables}) {
    console.print(table, indent);
    console.line(gap);
  }
  console.line(
      fmt::format("{}The hosts' own addresses are in {}.", indent, to_string(plan.host_network)));
  console.line(fmt::format("{}{}", indent, rdma_caveat));
}

class PlanCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "plan",
            .summary = "Plan the IP addresses of a switchless cluster",
            .details =
                "It gives every host one address of its own and every cable a network, from the\n"
                "cabling that the local weftd knows. Every host computes the same plan.\n\n"
                "With --for, it prints a script that sets this host up, with babeld to route\n"
                "between hosts that share no cable. What `ip` sets lasts until a reboot. The\n"
                "others are permanent: `nmcli` for NetworkManager, `networkd` for\n"
                "systemd-networkd, and `interfaces` for /etc/network/interfaces, as on Proxmox.\n"
                "It changes nothing itself.",
            .examples =
                "weft ipoib plan 10.10.0.0/16\n"
                "weft ipoib plan 10.10.0.0/16 --for interfaces | sudo sh",
            .needs_no_adapter = true};
  }

  void declare(Options& options) override {
    options.text("NETWORK", "", network_, "An IPv4 network that is not in use, as in 10.10.0.0/16")
        .required();
    options.choice("--for", setup_tools, tool_, "Print this host's set-up for this tool");
    options.list("--from", "FILE", source_.files, "Take the cabling from dumps, not from weftd");
    options.text("--socket", "PATH", socket_, "The control socket of weftd");
  }

  Exit run(Console& console) override {
    if (is_in_lab() && !tool_.empty()) {
      refuse_usage("--for", "would set up this real host, because the lab has no IPoIB",
                   "Run it outside the lab.");
    }
    const Ipv4Network network = parse_network(network_);
    const cluster::Cluster cluster = source_.is_live()
                                         ? read_cluster(socket_)
                                         : cluster::Cluster{.cabling = source_.merged(console)};
    const Fabric& fabric = cluster.cabling;
    const AddressPlan plan = plan_addresses(fabric, network, cluster.addresses);
    std::string script;
    if (!tool_.empty()) {
      script =
          setup_script(host_setup(plan, fabric, list_interfaces(), list_ipv4_addresses()), tool_);
    }
    // Hosts that do not see the same cables may not compute the same plan.
    for (const std::string& remark : remarks_on(cluster)) console.note(remark);
    if (console.wants_json()) {
      Json document = plan_json(plan, fabric);
      document.set("script", tool_.empty() ? Json() : Json(script));
      console.print(document);
    } else {
      print_plan(plan, fabric, tool_.empty() ? "" : "# ", console);
      console.write(script);
      if (tool_.empty() && source_.is_live()) {
        console.note(fmt::format(
            "To try it, run `weft ipoib plan {} --for ip | sudo sh` on each host. To keep it, use "
            "nmcli, networkd or interfaces in place of ip.",
            to_string(network)));
      }
    }
    return Exit::fine;
  }

 private:
  std::string network_, tool_, socket_;
  FabricSource source_;
};

}  // namespace

std::unique_ptr<Command> plan_command() { return std::make_unique<PlanCommand>(); }

}  // namespace weft::ipoib
