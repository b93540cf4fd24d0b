// The health checks, which turn evidence into findings. Nothing here does any I/O.
//
// The checks run from causes to effects. Each sees what those before it have found, and keeps quiet
// about a port that is already explained, so that one cause is one finding.
#pragma once

#include <array>

#include "fabric/host_kinds.hpp"
#include "health/context.hpp"

namespace weft::health {

void check_gaps(DiagnosisContext& context);
void check_dump(DiagnosisContext& context);
void check_managers(DiagnosisContext& context);
void check_port_states(DiagnosisContext& context);
void check_link_modes(DiagnosisContext& context);
void check_counters(DiagnosisContext& context);
void check_expected_cabling(DiagnosisContext& context);
void check_uplinks(DiagnosisContext& context);
void check_routes(DiagnosisContext& context);
void check_partitions(DiagnosisContext& context);
void check_broadcast_groups(DiagnosisContext& context);
void check_names(DiagnosisContext& context);
void check_firmware(DiagnosisContext& context);
void check_vendor_features(DiagnosisContext& context);

// These run on each subnet, in this order.
inline constexpr std::array subnet_checks{
    check_gaps,       check_dump,           check_managers,         check_port_states,
    check_link_modes, check_counters,       check_expected_cabling, check_uplinks,
    check_routes,     check_partitions,     check_broadcast_groups, check_names,
    check_firmware,   check_vendor_features};

void check_twin_hosts(DiagnosisContext& context, const HostKinds& kinds);
void check_rails(DiagnosisContext& context, const HostKinds& kinds);
void check_adapter_counts(DiagnosisContext& context, const HostKinds& kinds);
void check_adapter_rates(DiagnosisContext& context, const HostKinds& kinds);

// A host may have an adapter in each subnet, so these run on all subnets merged into one Fabric.
inline constexpr std::array whole_host_checks{check_twin_hosts, check_rails, check_adapter_counts,
                                              check_adapter_rates};

// These run once, and see all subnets together.
void check_host(const Evidence& evidence, std::vector<Finding>& findings);
void check_members(const Evidence& evidence, std::vector<Finding>& findings);

// Runs every check. Each fault is a finding of its own, and the worst come first.
std::vector<Finding> diagnose(const Evidence& evidence);
// Findings that differ only in their place become one, where they are many or have one cause.
std::vector<Finding> merge_alike(std::vector<Finding> findings);

// PortRcvRemotePhysicalErrors is left out: it counts what another cable has damaged.
inline constexpr std::array damage_counters{
    mad::Counter::symbol_errors, mad::Counter::link_recoveries, mad::Counter::receive_errors,
    mad::Counter::link_integrity_errors, mad::Counter::buffer_overruns};
inline constexpr std::array refusal_counters{mad::Counter::transmit_constraint_errors,
                                             mad::Counter::receive_constraint_errors};
// Ticks of PortXmitWait differ between models. At the 4 ns of many, this is a tenth of the time.
inline constexpr double most_wait_ticks_a_second = 25e6;

inline constexpr std::string_view cable_cure =
    "Reseat both ends of the cable. If that does not help, replace it.";

}  // namespace weft::health
