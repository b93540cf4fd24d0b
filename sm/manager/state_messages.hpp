// The bodies that SMs exchange on Topic::state and Topic::events. They are JSON, with a version.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sm/manager/policy_in_force.hpp"
#include "sm/manager/stored_parts.hpp"

namespace weft::sm {

// An SM has read a config file with edits to the policy, and asks that they take effect.
struct PolicyRequest {
  enum class Kind : std::uint8_t {
    if_agreed,     // a standby was reloaded
    if_elected,    // an SM was started, so they also take effect if it is to be the master
    if_unchanged,  // the master was restarted
    now            // the master was reloaded, or the reload was forced
  };
  struct Edit {
    config::PolicySection section{};
    Digest replaces{};     // what was in force when the SM last knew
    ConfigPointer source;  // left out where the master must have it in its own file
    bool operator==(const Edit&) const = default;
  };

  std::uint64_t id{};
  Kind kind{};
  std::vector<Edit> edits;
  bool operator==(const PolicyRequest&) const = default;
};

// One section of the policy in an SM's file.
struct DescribedSection {
  Digest digest{};
  bool is_pending{};
  std::string detail;  // its value, or one thing that it would change
  bool operator==(const DescribedSection&) const = default;
};

struct DescribedSetting {
  std::string key, value;
  bool operator==(const DescribedSetting&) const = default;
};

// What the master tells all SMs about each of them.
struct KnownFile {
  Guid port{};
  std::vector<Digest> digests;
  std::uint64_t last_request{};  // which the master has decided
  bool operator==(const KnownFile&) const = default;
};

using PartVersions = std::map<std::string, Version, std::less<>>;

// All that an SM says about itself. It is sent only when it has changed.
struct SmSummary {
  std::uint64_t run{};
  PartVersions versions;                   // of every part that it shares
  std::vector<DescribedSection> policy;    // by config::PolicySection
  std::vector<DescribedSetting> settings;  // the others that a takeover would apply
  std::optional<PolicyRequest> request;

  bool is_master{};  // and has caught up; only then is the rest set
  bool withholds_partitions{};
  std::vector<KnownFile> files;
  std::vector<Problem> differences;

  bool operator==(const SmSummary&) const = default;
};

// Both a request and its reply.
struct StateMessage {
  Digest own{};       // of the sender's summary
  Digest yours{};     // of the receiver's, as the sender knows it
  bool is_awaited{};  // a command waits for the receiver's disk
  std::optional<Problem> not_stored;
  std::optional<SmSummary> summary;
  StoredState state;
  std::vector<const StoredPart*> parts;  // those of `state` that were sent
};

Digest digest_of(const SmSummary& summary);
// The parts are taken from `state`, which spares a copy.
std::string encode_state_message(const StateMessage& message, const StoredState& state);
// These take any bytes, and give nothing for a message that is damaged or of another version.
std::optional<StateMessage> decode_state_message(std::string_view body);

inline constexpr std::size_t most_events_in_a_message = 200;
std::string encode_event_message(const std::vector<SharedEvent>& events);
std::optional<std::vector<SharedEvent>> decode_event_message(std::string_view body);

}  // namespace weft::sm
