#include "discovery/cables.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include <fmt/format.h>

#include "discovery/register_reader.hpp"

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

// The port of a problem that is about one cable. Its ports are one end of that cable, or both.
std::optional<PortId> cable_port_of(const Fabric& fabric, const Problem& problem) {
  if (!concerns_cable(problem.code) || problem.ports.size() > 2) return std::nullopt;
  std::vector<PortId> ends;
  for (const PortKey key : problem.ports) {
    const auto port = fabric.find_port(key);
    if (port && fabric[*port].number != management_port) ends.push_back(*port);
  }
  if (ends.empty()) return std::nullopt;
  const PortId peer = fabric[ends.front()].peer;
  if (ends.size() == 2 && peer != no_port && peer != ends.back()) return std::nullopt;
  // Across a link that is down, only a switch can be asked.
  const bool only_second_answers = !is_reached_by_lid(fabric, fabric.end_port_of(ends.front()));
  return only_second_answers ? ends.back() : ends.front();
}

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
  const auto port = cable_port_of(fabric, problem);
  if (!port) return done(std::move(problem), std::nullopt);
  read_cable(batch, fabric, *port,
             [problem = std::move(problem), done = std::move(done)](const auto& cable) {
               Problem named = problem;
               if (cable) named.fault += fmt::format("; the cable is {}", to_string(*cable));
               done(std::move(named), cable);
             });
}

}  // namespace weft::discovery
