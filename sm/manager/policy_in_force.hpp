// Lays the stored policy in force over an SM's own config.
#pragma once

#include <array>
#include <bitset>

#include "config/policy.hpp"
#include "sm/manager/hooks.hpp"

namespace weft::sm {

using PolicySections = std::bitset<config::policy_sections.size()>;

// An SM's own config, with the digest of each section of its policy.
struct ConfigFile {
  ConfigFile() = default;
  explicit ConfigFile(ConfigPointer loaded);

  [[nodiscard]] Digest digest(config::PolicySection section) const { return digests[raw(section)]; }

  ConfigPointer config;
  std::array<Digest, config::policy_sections.size()> digests{};
};

const SectionInForce& in_force(const StoredState& state, config::PolicySection section);

// With keys but no secret, each SM has only its own file's partitions and QoS.
bool is_shared(const config::Config& config, config::PolicySection section);

// Whether this SM goes by the stored section, and not by a different one in its file.
bool overrides_file(const ConfigFile& file, const StoredState& state,
                    config::PolicySection section);

// The file's own config if nothing overrides it.
ConfigPointer with_policy_in_force(const ConfigFile& file, const StoredState& state,
                                   PolicySections except = {});

}  // namespace weft::sm
