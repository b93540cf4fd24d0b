// The policy: those settings that hosts depend on, and that a takeover must therefore not change.
// Each section of it is compared, shared and put in force by itself.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "config/config.hpp"
#include "ib/json.hpp"

namespace weft::config {

enum class PolicySection : std::uint8_t { prefix, lmc, partitions, qos };

inline constexpr std::array policy_sections{PolicySection::prefix, PolicySection::lmc,
                                            PolicySection::partitions, PolicySection::qos};

// "subnet.lmc", "partitions"
std::string_view section_name(PolicySection section);
// The value of the prefix or the LMC, as in TOML. It is empty for the other sections.
std::string section_value(PolicySection section, const Config& config);

// The names of the files that it came from are left out, as they may differ between hosts.
// Configured partitions come with the node names, on which members may rest.
Json section_to_json(PolicySection section, const Config& config);
// Takes untrusted input. Throws JsonError for a value that no config file could give.
void read_section(PolicySection section, const JsonReader& from, Config& config);
void copy_section(PolicySection section, const Config& from, Config& to);

// These too take untrusted input.
Json member_to_json(const Member& member);
Member read_member(const JsonReader& from);
Json partition_to_json(const Partition& partition);
Partition read_partition(const JsonReader& from);

}  // namespace weft::config
