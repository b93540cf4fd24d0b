#include "discovery/cables.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <vector>

#include <fmt/format.h>

#include "discovery/register_reader.hpp"
#include "fabric/names.hpp"

namespace weft::discovery {
namespace {

mad::RegisterPort register_port(const Fabric& fabric, PortId port) {
  return {fabric[port].number, fabric.is_switch(fabric[port].node)};
}

void read_cable_registers(RegisterReader& reader, const Fabric& fabric, PortId port,
                          CableEnd& end) {
  const mad::RegisterPort at = register_port(fabric, port);
  reader.read(mad::module_query(at),
              [&end](mad::Bytes bytes) { end.module = mad::decode_module(bytes); });
  if (fabric[port].info.link_is_up()) {
    reader.read(mad::bit_errors_query(at),
                [&end](mad::Bytes bytes) { end.bit_errors = mad::decode_bit_errors(bytes); });
  } else {
    reader.read(mad::trouble_query(at),
                [&end](mad::Bytes bytes) { end.trouble = mad::decode_trouble(bytes); });
  }
}

// Reads the FEC counters of one agent's ports in turn, and stops when it keeps failing to answer.
struct FecReader : std::enable_shared_from_this<FecReader> {
  FecReader(mad::Batch& of, mad::PerformanceAgent at) : batch{of}, agent{at} {}

  void start() {
    mad::ask_counter_support(batch, agent, [self = shared_from_this()](const auto& told) {
      if (!told) return;
      self->support = *told;
      self->read_next();
    });
  }

  void read_next() {
    constexpr unsigned most_failures = 2;
    if (ports.empty() || failures >= most_failures) return;
    if (!support.reed_solomon || !tells_fec_mode) return read_counters(false);
    batch.ask(mad::get_port_info_extended(tells_fec_mode.value(), ports.back().first),
              [self = shared_from_this()](const mad::Reply& reply) {
                if (!reply.ok()) return self->finish_port(reply.is_final());
                self->read_counters(mad::uses_reed_solomon(mad::smp_data(reply.bytes)));
              });
  }

  void read_counters(bool reed_solomon) {
    mad::ask_fec_counters(batch, agent, support, ports.back().first, reed_solomon,
                          [self = shared_from_this()](const auto& counters, bool answered) {
                            self->ports.back().second->fec = counters;
                            self->finish_port(answered);
                          });
  }

  void finish_port(bool answered) {
    failures = answered ? 0 : failures + 1;
    ports.pop_back();
    read_next();
  }

  mad::Batch& batch;
  mad::PerformanceAgent agent;
  mad::CounterSupport support;
  std::optional<mad::Agent> tells_fec_mode;
  std::vector<std::pair<PortNumber, CableEnd*>> ports;
  unsigned failures{};
};

void read_fec(mad::Batch& batch, const Fabric& fabric, PortId end_port,
              std::span<const PortId> ports, const Discovery& routes, CableEnds& ends) {
  const auto sma = routes.agent(fabric.key(end_port));
  if (!sma || !is_reached_by_lid(fabric, end_port)) return;
  const PortInfo& info = fabric[end_port].info;
  const auto reader = std::make_shared<FecReader>(
      batch, mad::PerformanceAgent{info.settings.lids.base, fabric.node_of(end_port).guid()});
  if (mad::has_port_info_extended(info)) reader->tells_fec_mode = sma;
  for (const PortId port : ports) {
    if (fabric[port].info.link_is_up() && fabric[port].info.mode.speed >= Speed::fdr) {
      reader->ports.emplace_back(fabric[port].number, &ends[port]);
    }
  }
  if (!reader->ports.empty()) reader->start();
}

using IdentityHandler = std::function<void(std::optional<CableIdentity>)>;

// Prepares to ask one end, and returns the function that does.
std::function<void(IdentityHandler)> identity_reader(mad::Batch& batch, const Fabric& fabric,
                                                     PortId port) {
  if (port == no_port) return [](const IdentityHandler& done) { done(std::nullopt); };
  auto reader = std::make_shared<RegisterReader>(batch, fabric, fabric.end_port_of(port), nullptr);
  auto found = std::make_shared<std::optional<CableIdentity>>();
  reader->read(mad::module_query(register_port(fabric, port)),
               [found](mad::Bytes bytes) { *found = identity_of(mad::decode_module(bytes)); });
  return [reader, found](IdentityHandler done) {
    reader->start([found, done = std::move(done)] { done(*found); });
  };
}

// One end of each cable that the problem is about. Its ports are one end of each, or both.
std::vector<PortId> cable_ports_of(const Fabric& fabric, const Problem& problem) {
  std::vector<PortId> ends;
  if (!concerns_cable(problem.code)) return ends;
  std::set<PortId> seen;
  for (const PortKey key : problem.ports) {
    const auto port = fabric.find_port(key);
    if (!port || key.number == management_port || !seen.insert(*port).second) continue;
    seen.insert(fabric[*port].peer);
    ends.push_back(*port);
  }
  // Two ports without a peer are the ends of a link that is down.
  const auto is_loose = [&](PortId end) { return !fabric[end].is_cabled(); };
  if (problem.ports.size() == 2 && ends.size() == 2 && std::ranges::all_of(ends, is_loose) &&
      problem.code != "link-training") {
    return {is_reached_by_lid(fabric, fabric.end_port_of(ends.front())) ? ends.front()
                                                                        : ends.back()};
  }
  return ends;
}

// A problem whose cables are being read.
struct CableNaming {
  Problem problem;
  std::vector<std::string> places;  // empty if there is only one cable
  std::vector<std::optional<CableIdentity>> cables;
  std::size_t awaited{};
  std::function<void(Problem, std::optional<CableIdentity>)> done;

  void finish() {
    for (std::size_t at = 0; at < cables.size(); ++at) {
      const auto& cable = cables[at];
      if (!cable) continue;
      // The doctor repeats findings of the daemon, which has named their cables already.
      const std::string identity = to_string(*cable);
      if (problem.fault.find(identity) != std::string::npos) continue;
      problem.fault +=
          fmt::format("; the cable{} is {}", places.empty() ? "" : " at " + places[at], identity);
    }
    done(std::move(problem), places.empty() ? cables.front() : std::nullopt);
  }
};

}  // namespace

void read_cable_ends(mad::Batch& batch, const Fabric& fabric, std::span<const PortId> ports,
                     const Discovery& routes, CableEnds& ends) {
  std::map<PortId, std::vector<PortId>> by_agent;
  for (const PortId port : ports) by_agent[fabric.end_port_of(port)].push_back(port);
  for (const auto& [end_port, its_ports] : by_agent) {
    const auto reader = std::make_shared<RegisterReader>(batch, fabric, end_port, &routes);
    for (const PortId port : its_ports) read_cable_registers(*reader, fabric, port, ends[port]);
    reader->start([] {});
    read_fec(batch, fabric, end_port, its_ports, routes, ends);
  }
}

std::optional<CableIdentity> identity_of(const mad::Module& module) {
  if (module.part.empty() && module.serial.empty()) return std::nullopt;
  return CableIdentity{module.vendor, module.part, module.serial};
}

std::string to_string(const CableIdentity& cable) {
  return fmt::format("{}{}{}, serial number {}", cable.vendor, cable.vendor.empty() ? "" : " ",
                     cable.part.empty() ? "of an unknown part" : cable.part,
                     cable.serial.empty() ? "unknown" : cable.serial);
}

void read_cable(mad::Batch& batch, const Fabric& fabric, PortId port,
                std::function<void(std::optional<CableIdentity>)> done) {
  identity_reader(batch, fabric, port)(
      [ask_far_end = identity_reader(batch, fabric, fabric[port].peer), done = std::move(done)](
          std::optional<CableIdentity> near) { near ? done(std::move(near)) : ask_far_end(done); });
}

bool concerns_cable(const Code& code) {
  static constexpr std::array<std::string_view, 13> kinds{
      "link-narrow",   "link-slow",    "link-training",    "link-errors", "link-flapping",
      "errors-past",   "link-flapped", "link-degraded",    "link-down",   "link-bounced",
      "link-overruns", "slow-cable",   "counter-saturated"};
  return std::ranges::find(kinds, code.text()) != kinds.end();
}

void name_cable(mad::Batch& batch, const Fabric& fabric, Problem problem,
                std::function<void(Problem, std::optional<CableIdentity>)> done) {
  constexpr std::size_t most_named = 4;
  std::vector<PortId> ports = cable_ports_of(fabric, problem);
  if (ports.empty()) return done(std::move(problem), std::nullopt);
  ports.resize(std::min(ports.size(), most_named));
  const auto naming = std::make_shared<CableNaming>(
      CableNaming{.problem = std::move(problem), .awaited = ports.size(), .done = std::move(done)});
  naming->cables.resize(ports.size());
  if (ports.size() > 1) {
    for (const PortId port : ports) naming->places.push_back(name_of(fabric, port));
  }
  for (std::size_t at = 0; at < ports.size(); ++at) {
    read_cable(batch, fabric, ports[at], [naming, at](std::optional<CableIdentity> cable) {
      naming->cables[at] = std::move(cable);
      if (--naming->awaited == 0) naming->finish();
    });
  }
}

}  // namespace weft::discovery
