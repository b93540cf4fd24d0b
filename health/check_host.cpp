// Checks this host's drivers, local ports and PCIe slots, without sending a packet.
#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "control/local_subnets.hpp"
#include "fabric/hosts.hpp"
#include "health/checks.hpp"
#include "health/local_siblings.hpp"

namespace weft::health {
namespace {

const control::SubnetReport* daemon_report_of(const Evidence& evidence,
                                              const mad::LocalPort& port) {
  if (!evidence.daemon) return nullptr;
  const auto& subnets = evidence.daemon->subnets;
  const auto found =
      std::ranges::find_if(subnets, [&](const auto& one) { return covers_port(one, port.guid); });
  return found == subnets.end() ? nullptr : &*found;
}

// The subnet's own checks know more about a port that they have seen, here or in the daemon.
bool is_in_a_subnet(const Evidence& evidence, const mad::LocalPort& port) {
  return daemon_report_of(evidence, port) != nullptr ||
         std::ranges::any_of(evidence.subnets, [&](const SubnetEvidence& subnet) {
           const auto found = subnet.fabric.find_port(port.guid);
           return found && subnet.fabric[*found].info.link_is_up();
         });
}

std::string local_names(const std::vector<const LocalPortEvidence*>& ports) {
  std::vector<std::string> names;
  for (const LocalPortEvidence* local : ports) names.push_back(name_of(local->port));
  return some_of(names);
}

std::string link_in_words(const LocalPortEvidence& local) {
  return local.mode.lanes == 0 ? to_string(rate_of(local))
                               : fmt::format("{} ({})", rate_of(local), local.mode);
}

// An adapter's name stands for those of its ports that have a link, or for all if none has.
bool is_meant_by(const ExpectedPort& expected, const LocalPortEvidence& local,
                 const HostEvidence& host) {
  const auto is_its = [&](const LocalPortEvidence& other) {
    return mad::PortChoice{.adapter = expected.adapter, .number = expected.number}.matches(
        other.port);
  };
  return is_its(local) &&
         (has_fabric_link(local) || std::ranges::none_of(host.ports, [&](const auto& other) {
            return is_its(other) && has_fabric_link(other);
          }));
}

// The ports that count towards the expected number.
std::size_t count_as_expected(const std::vector<const LocalPortEvidence*>& ports,
                              const HostEvidence& host) {
  return std::ranges::count_if(ports, [&](const LocalPortEvidence* local) {
    return has_fabric_link(*local) && local->port.state == PortState::active &&
           !is_hosted_function(host, *local) && rate_of(*local) >= host.expected.rate;
  });
}

std::size_t count_as_expected(const HostEvidence& host) {
  std::vector<const LocalPortEvidence*> ports;
  for (const LocalPortEvidence& local : host.ports) ports.push_back(&local);
  return count_as_expected(ports, host);
}

class LocalPortCheck {
 public:
  LocalPortCheck(const Evidence& evidence, const HostEvidence& host, const LocalPortEvidence& local,
                 std::vector<Finding>& findings)
      : evidence_{evidence},
        host_{host},
        local_{local},
        port_{local.port},
        siblings_{host, local},
        findings_{findings} {
    for (const ExpectedPort& expected : host.expected.ports) {
      if (is_meant_by(expected, local, host)) named_ = &expected;
    }
  }

  void run() {
    if (port_.nvswitch) {
      if (named_ != nullptr) add(true, *why_unfit(port_));
    } else if (!port_.infiniband) {
      add(named_ != nullptr || std::ranges::none_of(host_.ports, is_fabric_port),
          *why_unfit(port_));
    } else if (!has_fabric_link(local_)) {
      report_down();
    } else {
      check_state();
      if (is_hosted_function(host_, local_) && named_ == nullptr) return;
      check_rate();
      check_slot();
    }
  }

 private:
  // A fault of a port that the user left out of a list of ports is only a note.
  void add(bool is_fault, Problem what) {
    if (port_.node_guid != Guid{}) what.ports = {{port_.node_guid, port_.device.number}};
    Finding finding = finding_of(std::move(what));
    const bool is_left_out = !host_.expected.ports.empty() && named_ == nullptr;
    if (!is_fault || is_left_out) finding.severity = Severity::info;
    findings_.push_back(std::move(finding));
  }

  // The ports of this model of board are by themselves as many as the user expects.
  [[nodiscard]] bool is_surplus() const {
    return host_.expected.count > 0 &&
           count_as_expected(siblings_.linked(), host_) >= host_.expected.count;
  }

  // With no daemon to remember it, a port's LID still shows that it has had a link. That is taken
  // for a loss only where there is no switch, since there each cable is the only way to a host.
  [[nodiscard]] bool has_lost_a_neighbour() const {
    return is_unicast(port_.lids.base) && is_unicast(port_.sm_lid) &&
           std::ranges::any_of(evidence_.subnets, [](const SubnetEvidence& subnet) {
             return subnet.fabric.switches().empty();
           });
  }

  [[nodiscard]] bool is_needed() const {
    const control::SubnetReport* served = daemon_report_of(evidence_, port_);
    return named_ != nullptr || host_.chosen ||
           (served != nullptr ? !served->spare : has_lost_a_neighbour()) ||
           std::ranges::none_of(host_.ports, has_fabric_link);
  }

  // Hosts that are cabled to each other use as many ports as they have neighbours, and no rails.
  [[nodiscard]] bool leads_to_a_host(const LocalPortEvidence& local) const {
    const control::SubnetReport* served = daemon_report_of(evidence_, local.port);
    if (served != nullptr && served->summary) {
      return served->summary->switches == 0 && served->summary->links > 0;
    }
    return std::ranges::any_of(evidence_.subnets, [&](const SubnetEvidence& subnet) {
      const auto port = subnet.fabric.find_port(local.port.guid);
      return port && subnet.fabric[*port].is_cabled() && subnet.fabric.switches().empty();
    });
  }

  void report_down() {
    auto cabled = siblings_.cabled_alike();
    std::erase_if(cabled, [&](const LocalPortEvidence* other) { return leads_to_a_host(*other); });
    const bool is_rail = !cabled.empty() && !is_hosted_function(host_, local_) && !is_surplus();
    const bool is_fault = is_rail || is_needed();
    const std::string place = name_of(port_);
    if (port_.virtual_function && port_.physical_state == PhysicalState::link_up) {
      add(is_fault,
          {"virtual-port-down", place,
           "is a virtual function whose link is up, but which no subnet manager has enabled",
           "On ConnectX-4 and later it needs an SM with virtual ports, such as NVIDIA's. Weft "
           "and the open OpenSM lack them, and no setting adds them. It also needs GUIDs, which "
           "the hypervisor gives it."});
    } else if (port_.virtual_function) {
      add(is_fault,
          {"virtual-port-down", place,
           fmt::format("is a virtual function, and is Down ({})", port_.physical_state),
           "On the hypervisor, check that the physical port is Active, and that this function has "
           "GUIDs and follows the port's state. It also needs an SM with virtual ports, such as "
           "NVIDIA's."});
    } else if (port_.physical_state == PhysicalState::disabled) {
      add(is_fault, {"port-disabled", place, "is Disabled",
                     fmt::format("Check that it has a cable, and run `weft port {}:{} --enable`.",
                                 port_.device.adapter, port_.device.number)});
    } else {
      std::string fault =
          fmt::format("is Down ({}): it has no link to anything", port_.physical_state);
      if (is_rail) fault += ", unlike the same model of adapter at " + local_names(cabled);
      add(is_fault, {"port-down", place, fault,
                     is_fault ? "Check that the cable is seated at both ends, and that the far end "
                                "has power, is enabled and is in InfiniBand mode."
                              : ""});
    }
  }

  void check_state() {
    if (port_.state == PortState::active || is_in_a_subnet(evidence_, port_)) return;
    add(named_ != nullptr || !is_hosted_function(host_, local_),
        {"no-sm", name_of(port_),
         fmt::format("is {}: it has a link, but no subnet manager serves this port", port_.state),
         port_.virtual_function
             ? "It needs an SM with virtual ports, such as NVIDIA's."
             : "If `weft sms` lists no master, start weftd on one host of this subnet."});
  }

  // Two lanes are a product since HDR100, and one lane since XDR.
  [[nodiscard]] bool is_narrow_for_its_speed() const {
    const auto [lanes, speed] = local_.mode;
    return (lanes == 1 && speed < Speed::xdr) || (lanes == 2 && speed < Speed::hdr);
  }

  void add_slow(bool is_fault, bool is_narrow, const std::string& why) {
    std::string cure{cable_cure};
    if (port_.virtual_function) cure = "Check the physical port and its cable, on the hypervisor.";
    add(is_fault,
        {is_narrow ? Code{"link-narrow"} : Code{"link-slow"}, name_of(port_),
         fmt::format("runs at {}, {}", link_in_words(local_), why), is_fault ? cure : ""});
  }

  void check_rate() {
    const Expectation& expected = host_.expected;
    const Rate least = named_ != nullptr && named_->rate != Rate{} ? named_->rate : expected.rate;
    if (least != Rate{} && rate_of(local_) >= least) return;
    const auto faster = siblings_.faster();
    const bool is_narrow = is_narrow_for_its_speed() ||
                           (!faster.empty() && local_.mode.lanes < faster.front()->mode.lanes);
    const bool has_enough = expected.count > 0 && count_as_expected(host_) >= expected.count;
    if (least != Rate{} && (named_ != nullptr || !has_enough)) {
      // Where a number is expected, a slower model of adapter is not what is missing.
      const bool is_fault = named_ != nullptr || expected.count == 0 || !faster.empty();
      add_slow(is_fault, is_narrow, fmt::format("where {} is expected", least));
    } else if (is_narrow_for_its_speed() && !is_in_a_subnet(evidence_, port_)) {
      add_slow(true, true, local_.mode.lanes == 1 ? "on one lane" : "on two of four lanes");
    } else if (!faster.empty() && !leads_to_a_host(local_)) {  // a neighbour may be an older model
      const bool is_surplus_port = least != Rate{} && is_surplus();
      add_slow(!siblings_.is_rate_usual() && !is_surplus_port, is_narrow,
               fmt::format("while {}, the same model of adapter, runs at {}",
                           name_of(faster.front()->port), link_in_words(*faster.front())));
    }
  }

  void check_slot() {
    const PcieSlot& slot = local_.slot;
    if (auto limit = check_pcie_slot(name_of(port_), slot, data_rate(local_.mode))) {
      add(slot.supported != slot.running && !siblings_.is_bridge_usual(), std::move(*limit));
    }
  }

  const Evidence& evidence_;
  const HostEvidence& host_;
  const LocalPortEvidence& local_;
  const mad::LocalPort& port_;
  LocalSiblings siblings_;
  const ExpectedPort* named_{};
  std::vector<Finding>& findings_;
};

void check_expected_ports(const HostEvidence& host, std::vector<Finding>& findings) {
  const Expectation& expected = host.expected;
  for (const ExpectedPort& port : expected.ports) {
    const auto is_it = [&](const LocalPortEvidence& local) {
      return is_meant_by(port, local, host);
    };
    if (std::ranges::any_of(host.ports, is_it)) continue;
    findings.push_back(finding_of(
        {"port-absent",
         port.number ? name_of(mad::DevicePort{port.adapter, *port.number})
                     : printable(port.adapter),
         "is expected, but is not on this host",
         "Check that lspci shows the card, and look for its driver's errors in dmesg. `weft "
         "devices` lists the adapters."}));
  }
  const std::size_t found = count_as_expected(host);
  if (found >= expected.count) return;
  const std::string rate =
      expected.rate == Rate{} ? "" : fmt::format(" at {} or more", expected.rate);
  findings.push_back(finding_of(
      {"ports-too-few", "this host",
       fmt::format("has {}{}, but should have {}", counted(found, "Active InfiniBand port"), rate,
                   expected.count),
       "`weft devices` lists the ports. If an adapter is missing, check that lspci shows it, and "
       "look for its driver's errors in dmesg."}));
}

bool lead_to_different_hosts(const std::vector<const SubnetEvidence*>& subnets) {
  std::set<std::string> hosts;
  for (const SubnetEvidence* subnet : subnets) {
    const Fabric& fabric = subnet->fabric;
    if (!fabric.switches().empty() || !fabric[fabric.origin()].is_cabled()) return false;
    const Node& far = fabric[fabric.far_node(fabric.origin())];
    hosts.insert(usable_host_name(far).empty() ? to_string(far.guid()) : usable_host_name(far));
  }
  return hosts.size() > 1;
}

// Programs such as MPI take ports with one prefix to be on one subnet.
void check_prefixes(const Evidence& evidence, std::vector<Finding>& findings) {
  std::map<std::uint64_t, std::vector<const SubnetEvidence*>> by_prefix;
  for (const SubnetEvidence& subnet : evidence.subnets) {
    const PortId origin = subnet.fabric.origin();
    if (origin == no_port || subnet.fabric[origin].info.state != PortState::active) continue;
    by_prefix[subnet.fabric[origin].info.settings.prefix].push_back(&subnet);
  }
  for (const auto& [prefix, subnets] : by_prefix) {
    if (subnets.size() < 2) continue;
    std::vector<std::string> names;
    std::vector<PortKey> ports;
    for (const SubnetEvidence* subnet : subnets) {
      names.push_back(subnet->source);
      ports.push_back(subnet->fabric.key(subnet->fabric.origin()));
    }
    findings.push_back(finding_of(
        {"prefix-shared", some_of(names),
         fmt::format("are on different subnets with the same prefix {:#018x}, so programs such "
                     "as MPI cannot tell which ports reach each other",
                     prefix),
         "Give each subnet its own prefix: `weftd --subnet-prefix auto` does.", ports}));
    // A ring is healthy without a config, as IP and storage work on it. `--cluster` says the same.
    if (lead_to_different_hosts(subnets)) findings.back().severity = Severity::info;
  }
}

}  // namespace

void check_host(const Evidence& evidence, std::vector<Finding>& findings) {
  if (!evidence.host) return;
  const HostEvidence& host = *evidence.host;
  for (const Problem& obstacle : host.obstacles) findings.push_back({Severity::error, obstacle});

  for (const LocalPortEvidence& local : host.ports) {
    LocalPortCheck{evidence, host, local, findings}.run();
  }
  check_expected_ports(host, findings);
  check_prefixes(evidence, findings);
}

}  // namespace weft::health
