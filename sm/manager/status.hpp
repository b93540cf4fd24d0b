// The status of a Manager, and the outcome of a command to it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "fabric/fabric.hpp"
#include "ib/problem.hpp"
#include "mad/window.hpp"

namespace weft::sm {

enum class PeerFailure;

enum class Health { waiting, starting, up, degraded, down };

struct SweepCounters {
  std::uint64_t rounds{}, full_sweeps{}, light_sweeps{}, traps{};
  Duration last_round{};
};

struct Status : SweepCounters {
  SmState state{};
  Health health{};
  std::uint64_t prefix{};
  std::shared_ptr<const Fabric> fabric;  // as last seen; never null, though it may be empty
  std::vector<KnownSm> managers;
  std::string why_master;  // why the master is the master, in a sentence
  std::vector<Problem> problems;
  std::vector<Problem> differences;  // those of the problems that are differences between SMs
  std::shared_ptr<const config::Config> config;  // with the policy in force, but no partition edits
  std::optional<Problem> engine_refusal;         // why auto stands in for the configured engine
  mad::WindowCounters packets;
  bool monitor{};  // it only watches the subnet, and is no SM
};

// What a round did, or would do.
struct Outcome {
  std::size_t writes{};
  std::vector<Problem> changes;    // what a command did to hosts, or what a dry run would
  std::vector<Problem> problems;   // any of these makes the subnet degraded
  std::optional<Problem> refusal;  // nothing was done: not the master, or the link is down
  Duration took{};
  std::vector<std::string> managers;  // previews only: the ports on which an SM runs
  std::optional<PeerFailure> unsent;  // tell_neighbour only
  std::optional<KnownSm> new_master;  // if mastership has moved, or would
  std::string reply;                  // to a command that was passed to another SM
};

}  // namespace weft::sm
