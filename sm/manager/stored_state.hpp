// What the SM of one subnet keeps on disk across restarts, and shares with the subnet's other SMs.
// A new member needs a row in stored_parts.cpp, and is then saved, recorded and shared.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "config/partition_edits.hpp"
#include "fabric/aliases.hpp"
#include "fabric/fabric.hpp"
#include "ib/problem.hpp"
#include "sm/manager/watch_memory.hpp"

namespace weft::sm {

using Digest = std::uint64_t;

// One change to a part: which SM made it, and how many changes that SM had made by then.
struct Change {
  std::uint64_t writer{};
  std::uint64_t count{};

  bool operator==(const Change&) const = default;
};

// A version vector: the count of each writer's last change that a part includes.
using Version = std::map<std::uint64_t, std::uint64_t>;

struct PartHistory {
  Version version;
  std::map<Digest, Change> added;  // of a part that merges by entry: the change that added each

  bool operator==(const PartHistory&) const = default;
};

// One section of the policy in force.
struct SectionInForce {
  std::shared_ptr<const config::Config> source;  // only this section of it counts; null if unknown
  Digest digest{};
  std::uint64_t edits{};       // how often it has been replaced
  std::vector<Digest> former;  // the last few

  bool operator==(const SectionInForce& other) const {
    return digest == other.digest && edits == other.edits && former == other.former;
  }
};

// What this SM remembers of one section of the policy in its own config file.
struct SectionInFile {
  Digest digest{};    // 0 if it has never read one
  bool is_pending{};  // it has not been in force, and no other edit has taken effect since

  bool operator==(const SectionInFile&) const = default;
};

// This is not shared.
struct OwnMemory {
  std::uint64_t writer{};             // this SM's name in versions; 0 until its first change
  std::vector<SectionInFile> file;    // by config::PolicySection
  bool was_master{};                  // when it stopped
  bool has_shared{};                  // with any other SM
  bool last_master_shared_nothing{};  // so the stored policy is not the one in force

  bool operator==(const OwnMemory&) const = default;
};

// A cable that routes avoid for a time.
struct Quarantine {
  std::uint32_t seconds{};
  Problem why;

  bool operator==(const Quarantine&) const = default;
};

// How long a port that has a lease has been away.
struct Absence {
  std::uint64_t last_seen{};  // in seconds since 1970; 0 if that is not known
  std::uint64_t seconds{};    // counted only while a master runs, and not by the wall clock
  std::string name;

  bool operator==(const Absence&) const = default;
};

struct LeaseState {
  Guid guid{};
  LidRange lids;
  bool present{};
  Absence absence;
};

struct StoredState {
  std::map<Guid, LidRange> leases;  // by port GUID, of absent ports too
  Aliases aliases;
  std::map<Gid, Lid> mlids;
  std::set<PortKey> drained;  // port 0 stands for a whole switch
  std::map<PortKey, Quarantine> quarantined;
  config::PartitionEdits partition_edits;
  std::map<Guid, Absence> absences;  // by port GUID
  watch::Memory watched;

  SectionInForce prefix, lmc, partitions, qos;

  std::map<std::string, PartHistory, std::less<>> history;  // by the name of the part
  OwnMemory own;

  bool operator==(const StoredState&) const = default;
};

// By config::PolicySection.
inline constexpr std::array sections_in_force{&StoredState::prefix, &StoredState::lmc,
                                              &StoredState::partitions, &StoredState::qos};

}  // namespace weft::sm
