// weft forget: tells a switchless cluster that a cable, a host or a host's weftd is gone for good.
#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "fabric/arguments.hpp"
#include "fabric/names.hpp"
#include "tools/cli/cluster_source.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/daemon_target.hpp"

namespace weft {
namespace {

// What the words name: one port, or else every port of the adapters or hosts.
class Forgettable {
 public:
  Forgettable(const cluster::Cluster& cluster, const std::string& words) : cluster_{cluster} {
    const Fabric& cabling = cluster.cabling;
    const std::vector<NamedPlace> places = resolve_all(cabling, words);
    for (const auto [node, named] : places) {
      for (const PortId port : cabling.external_ports(node)) {
        if (!cabling[port].is_end_port() || (named != no_port && named != port)) continue;
        add(port, named != no_port || (places.size() == 1 && cabling[node].info.port_count == 1));
      }
    }
    if (ports.empty()) refuse(words);
  }

  std::set<Guid> ports;             // whose hosts are to forget what is behind them
  std::set<std::string> forgotten;  // in words

 private:
  void add(PortId port, bool is_named) {
    const Fabric& cabling = cluster_.cabling;
    const cluster::Cable* cable = cluster_.cable_at(port);
    const cluster::Member* host = cluster_.host_of(port);
    const bool reports = host != nullptr && host->state == cluster::HostState::up;
    if (cable == nullptr) {
      if (!is_named || cabling[port].info.state != PortState::down) return;
      ports.insert(cabling[port].guid);
      forgotten.insert("that " + name_of(cabling, port) + " has had a link");
      return;
    }
    if (cable->state == cluster::CableState::up) {
      if (host == nullptr || host->state != cluster::HostState::stopped) return;
      forgotten.insert("the weftd of " + host->name);
    } else if (reports && !is_named) {
      return others_.push_back(port);
    } else {
      ports.insert(cabling[port].guid);
      forgotten.insert("the cable " + cable_name(cabling, cable->ends[0]));
    }
    ports.insert(cabling[cabling[port].peer].guid);
  }

  [[noreturn]] void refuse(const std::string& words) const {
    throw Error{{"not-lost", words, "is not lost, so there is nothing to forget",
                 others_.empty()
                     ? "`weft status --cluster` shows what is."
                     : fmt::format("To forget a cable that it has lost, run `weft forget {}`.",
                                   argument_for(cluster_.cabling, others_.front()))}};
  }

  const cluster::Cluster& cluster_;
  std::vector<PortId> others_;  // lost cables of a host that is up
};

class ForgetCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "forget",
            .summary = "Say that a lost cable or host of a switchless cluster is gone for good",
            .details =
                "Run it on any host. The ports that are left count as spare. If the cable or the\n"
                "host does come back, it is part of the cluster again.",
            .examples = "weft forget node03\nweft forget node02:1"};
  }

  void declare(Options& options) override {
    options
        .text("NODE", "", words_,
              "A host that is lost or whose weftd has stopped, or NODE:PORT for one cable")
        .required();
    options.text("--socket", "PATH", socket_, "Connect to weftd at this socket");
  }

  Exit run(Console& console) override {
    if (socket_.empty()) socket_ = default_daemon_socket();
    const cluster::Cluster cluster = read_cluster(socket_);
    const Forgettable lost{cluster, words_};
    control::Request request{.command = "forget"};
    for (const Guid port : lost.ports) request.nodes.push_back(to_string(port));
    for (const std::string& line : control::ask_each(socket_, request, 30s)) {
      if (const auto error = control::decode_reply(line).error) throw Error{*error};
    }
    const std::vector<std::string> forgotten{lost.forgotten.begin(), lost.forgotten.end()};
    if (console.wants_json()) {
      console.print(Json::object().set("forgotten", forgotten));
    } else {
      for (const std::string& what : forgotten) console.line(fmt::format("Forgot {}.", what));
    }
    return Exit::fine;
  }

 private:
  std::string words_;
  std::string socket_;
};

}  // namespace

std::unique_ptr<Command> forget_command() { return std::make_unique<ForgetCommand>(); }

}  // namespace weft
