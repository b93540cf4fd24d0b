// Reads what devices know of the cables at their ports. It only reads. What a device lacks, refuses
// or does not answer stays empty, and costs no other device any time.
//
// Every function copies what it needs of the Fabric, and is finished when the batch is. Without
// `routes`, nothing but LID-routed MADs of the classes 0x04 and 0x0A are sent. With them, a device
// that those do not reach is asked by SMP, which holds only the start of each register.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "discovery/discovery.hpp"
#include "ib/problem.hpp"
#include "mad/cable_registers.hpp"
#include "mad/fec_counters.hpp"

namespace weft::discovery {

struct CableEnd {
  std::optional<mad::Module> module;
  std::optional<mad::BitErrorRates> bit_errors;  // while the link is up
  std::optional<mad::FecCounters> fec;           // at FDR and above, and with `routes`
  std::optional<mad::LinkTrouble> trouble;       // while the link is down
};

using CableEnds = std::map<PortId, CableEnd>;

// Gives each of these external ports an entry. `ends` must outlast the batch.
void read_cable_ends(mad::Batch& batch, const Fabric& fabric, std::span<const PortId> ports,
                     const Discovery& routes, CableEnds& ends);

// What to order, and which cable it is. The text is safe to print.
struct CableIdentity {
  std::string vendor, part, serial;

  bool operator==(const CableIdentity&) const = default;
};

std::optional<CableIdentity> identity_of(const mad::Module& module);
// "Mellanox MFS1S00-H010E, serial number MT2049FT01234"
std::string to_string(const CableIdentity& cable);

// The cable at an external port, whether or not its link is up. The far end is asked if this one
// does not tell. `done` runs once, and before this returns if neither end can have the registers.
void read_cable(mad::Batch& batch, const Fabric& fabric, PortId port,
                std::function<void(std::optional<CableIdentity>)> done);

// Whether problems of this kind can be the fault of the cable at their ports.
bool concerns_cable(const Code& code);
// Ends the fault of such a problem with its cable's part and serial number, if they can be read,
// and hands on any other problem as it is. Of several cables it names the first four, and gives
// `done` no identity. `done` runs as that of read_cable() does.
void name_cable(mad::Batch& batch, const Fabric& fabric, Problem problem,
                std::function<void(Problem, std::optional<CableIdentity>)> done);

}  // namespace weft::discovery
