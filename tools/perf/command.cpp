// weft perf: runs a server, a test against one server, or tests between many servers.
#include "tools/cli/command.hpp"

#include <algorithm>
#include <csignal>
#include <tuple>

#include "base/text.hpp"
#include "fabric/hosts.hpp"
#include "fabric/names.hpp"
#include "fabric/resolve.hpp"
#include "tools/cli/cluster_source.hpp"
#include "tools/cli/live_subnet.hpp"
#include "tools/cli/signals.hpp"
#include "tools/perf/culprits.hpp"
#include "tools/perf/local_ports.hpp"
#include "tools/perf/report.hpp"
#include "tools/perf/routes.hpp"
#include "tools/perf/settings.hpp"
#include "tools/probe/ibping.hpp"

namespace weft::perf {
namespace {

// A host that takes part in tests can be pinged too. Ports that cannot be opened are skipped.
std::vector<PingServer> serve_pings(const mad::PortChoice& choice, Console& console) {
  std::vector<PingServer> servers;
  for (const mad::LocalPort& port : mad::fit_ports(mad::list_local_ports(), choice)) {
    try {
      servers.emplace_back(port, [] {});
    } catch (const Error& error) {
      console.note("not answering ibping: " + to_string(error.problem()));
    }
  }
  return servers;
}

class PerfCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "perf",
            .summary = "Measure RDMA bandwidth and latency, for one pair of hosts or all",
            .details =
                "It works over InfiniBand, RoCE and iWARP, and picks the devices, ports, GIDs,\n"
                "P_Key and MTU itself. It prefers InfiniBand, and tests every rail. For --all and\n"
                "--hosts, every host must run a server, and the servers and this command must\n"
                "have the same token.",
            .examples =
                "weft perf --server\nweft perf node2\nweft perf node2 --op read --sweep\n"
                "weft perf node2 --latency\nweft perf node2 --verify\n"
                "weft perf --all --token-file ~/.weft-token --min 90"};
  }

  void declare(Options& options) override { settings_.declare(options); }

  Exit run(Console& console) override {
    settings_.check();
    if (settings_.csv && console.wants_json()) {
      refuse_usage("--csv", "does not go with --json", "Leave one out.");
    }
    local_ = settings_.local();
    if (settings_.server) return serve(console);
    return settings_.is_matrix() ? test_many(console) : test_one(console);
  }

 private:
  Exit serve(Console& console) {
    const Descriptor stop = stop_signals();
    std::signal(SIGPIPE, SIG_IGN);
    const auto pings = serve_pings(local_.ports, console);
    HostPorts host{.name = "this host", .ports = query_ports(local_.ports)};
    keep_rails(host, local_.rails);
    Server server{local_, settings_.tcp_port, settings_.limits(),
                  [&](const std::string& line) { console.note(line); }};
    console.note(fmt::format("listening on {} port {}, with {}; {}", server.address().text(),
                             server.address().port(), counted(host.ports.size(), "RDMA port"),
                             local_.token.empty() ? "no token, so no part in --all or --hosts"
                                                  : "taking orders from holders of the token"));
    server.run_until_readable(stop.get());
    return Exit::fine;
  }

  // A LID, a GUID or a whole description stands for the host name in that description.
  std::string host_of(const std::string& words, Console& console) const {
    const bool guid = words.size() >= 16 && parse_guid(words);
    if (!parse_number(words) && !guid && words.find(' ') == std::string::npos) return words;
    const Fabric fabric = settings_.source.subnet_with({words}, console).fabric;
    const Node& node = fabric[resolve(fabric, words).node];
    if (!node.is_switch() && !host_name(node).empty()) return host_name(node);
    throw Error{{"no-host-name", name_of(node), "is not a host with a name in its description",
                 "Give the host's name or IP address."}};
  }

  // What the local weftd knows, lost cables included. A host that is also on a switch has more
  // paths than the cluster's cables, so there it takes --cluster.
  [[nodiscard]] std::optional<Fabric> cluster_cabling(Console& console) const {
    const FabricSource& source = settings_.source;
    if (source.whole_cluster) return source.subnets(console).front().cluster->cabling;
    if (!source.is_live() || settings_.constraints().roce_version != 0) return std::nullopt;
    if (settings_.all && !source.port_choice().is_any()) return std::nullopt;
    std::optional<cluster::Cluster> cluster = cluster_if_any(source.socket);
    if (!cluster || !cluster->switched.empty()) return std::nullopt;
    return std::move(cluster->cabling);
  }

  // The hosts for --all, and any cables that choose the ports. Only --all is worth a discovery.
  [[nodiscard]] Fabric known_fabric(Console& console) const {
    if (std::optional<Fabric> cabling = cluster_cabling(console)) return std::move(*cabling);
    const FabricSource& source = settings_.source;
    if (!settings_.all && source.is_live()) return {};
    Fabric fabric = source.merged(console);
    if (source.is_live() && fabric.switches().empty() && count_hosts(fabric) > 2) {
      console.note("Only this host's own cables are tested, as no weftd here knows the others.");
    }
    return fabric;
  }

  Exit test_one(Console& console) const {
    const std::string target = settings_.target_of(host_of(settings_.host, console));
    PairPlan plan{.constraints = settings_.constraints(),
                  .coverage = settings_.coverage(),
                  .least_gbps = settings_.least_gbps,
                  .cables = direct_cables(known_fabric(console))};
    std::tie(plan.client, plan.server) = query_both(local_, target);
    for (const std::uint32_t size : settings_.sizes()) plan.tests.push_back(settings_.test(size));
    const PairReport pair = test_pair(
        plan,
        [&](const Test& test, const Rail& rail) {
          return run_test(local_, target, test, constraints_on(rail));
        },
        [&](const std::string& doing) { console.progress(doing); });
    const bool measured = !pair.rails.front().results.empty() || pair.rails.size() > 1;
    if (!pair.error || (measured && !console.wants_json())) report(pair, settings_.csv, console);
    if (pair.error) throw Error{*pair.error};
    return pair.passed ? Exit::fine : Exit::problems_found;
  }

  [[nodiscard]] PathConstraints constraints_on(const std::optional<Rail>& rail) const {
    PathConstraints constraints = settings_.constraints();
    constraints.rail = rail;
    return constraints;
  }

  std::vector<std::string> hosts_to_test(const Fabric& fabric, std::vector<Problem>& problems,
                                         Console& console) const {
    std::vector<std::string> hosts;
    if (settings_.all) hosts = host_names(fabric, problems);
    for (const std::string& words : settings_.hosts) {
      std::string host = host_of(words, console);
      if (std::ranges::find(hosts, host) == hosts.end()) hosts.push_back(std::move(host));
    }
    if (hosts.size() >= 2) return hosts;
    console.warn(problems);
    throw Error{{"too-few-hosts", "weft perf", fmt::format("has {}", counted(hosts.size(), "host")),
                 "Name two or more with --hosts."}};
  }

  Exit test_many(Console& console) const {
    if (local_.token.empty()) {
      refuse_usage("--all and --hosts", "need the servers' token",
                   "Give every server and this command the same --token-file or WEFT_PERF_TOKEN.");
    }
    std::vector<Problem> problems;
    const Test test = settings_.test(settings_.sizes().front());
    const Servers servers{
        [&](const std::string& host) { return probe_server(local_, settings_.target_of(host)); },
        [&](const std::string& from, const std::string& to, const std::optional<Rail>& rail) {
          return order_test(local_, settings_.target_of(from),
                            {settings_.target_of(to), test, constraints_on(rail)});
        }};
    const Fabric fabric = known_fabric(console);
    const MatrixPlan plan{test,
                          hosts_to_test(fabric, problems, console),
                          settings_.ring,
                          settings_.least_gbps,
                          settings_.constraints(),
                          settings_.coverage(),
                          local_.rails,
                          direct_cables(fabric)};
    Matrix matrix =
        run_matrix(plan, servers, [&](const std::string& doing) { console.progress(doing); });
    const bool slow = std::ranges::any_of(matrix.cells, &Cell::slow);
    if (!matrix.by_cable && std::ranges::any_of(matrix.cells, &Cell::is_bad)) {
      trace_routes(matrix, problems, console);
    }
    explain(matrix, problems);
    report(matrix, problems, settings_.csv, console);

    const auto measured = [](const Cell& cell) { return cell.result.has_value(); };
    const auto found = [](const Cell& cell) { return cell.result || is_finding(*cell.problem); };
    if (std::ranges::none_of(matrix.cells, found)) return Exit::failed;
    const bool complete = std::ranges::all_of(matrix.cells, measured) &&
                          matrix.down_rails.empty() &&
                          std::ranges::none_of(matrix.absent, [](auto& why) { return !!why; });
    return complete && !(slow && settings_.least_gbps) ? Exit::fine : Exit::problems_found;
  }

  void trace_routes(Matrix& matrix, std::vector<Problem>& problems, Console& console) const {
    const auto on_infiniband = [](const Cell& cell) {
      return cell.result && cell.result->path.client.port.transport == Transport::infiniband;
    };
    if (!settings_.source.is_live() || std::ranges::none_of(matrix.cells, on_infiniband)) return;
    try {
      for (const SeenSubnet& subnet : settings_.source.subnets(console)) {
        add_cables(matrix, subnet.fabric, subnet.live->read_lfts(subnet.fabric, console));
      }
    } catch (const Error& error) {
      problems.push_back(error.problem());
      problems.back().fault += ", so no cable can be named";
    }
  }

  static void explain(const Matrix& matrix, std::vector<Problem>& problems) {
    const auto add = [&](const Problem& problem) {
      if (std::ranges::find(problems, problem) == problems.end()) problems.push_back(problem);
    };
    for (const std::optional<Problem>& why : matrix.absent) {
      if (why) add(*why);
    }
    std::ranges::for_each(matrix.down_rails, add);
    std::ranges::for_each(find_culprits(matrix), add);
    const auto is_absent = [](const std::optional<Problem>& why) { return why.has_value(); };
    if (matrix.by_cable && matrix.cells.empty() && matrix.down_rails.empty() &&
        std::ranges::none_of(matrix.absent, is_absent)) {
      add(no_cable_between(some_of(matrix.hosts)));
    }
    if (!matrix.one_rail_senders.empty()) {
      add({"old-server", some_of(matrix.one_rail_senders),
           "sent on one rail only, which an older release of Weft chose",
           "Install this release there to test every rail in both directions."});
    }
    for (const Cell& cell : matrix.cells) {
      if (cell.result) std::ranges::for_each(limits_of(cell.result->path), add);
    }
  }

  Settings settings_;
  LocalSettings local_;
};

}  // namespace
}  // namespace weft::perf

namespace weft {
std::unique_ptr<Command> perf_command() { return std::make_unique<perf::PerfCommand>(); }
}  // namespace weft
