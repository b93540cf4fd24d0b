// Loads a config file, which is Weft's TOML or an opensm.conf, and the flags on top of it, into one
// checked Config.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "config/files.hpp"
#include "ib/problem.hpp"

namespace weft::config {

inline constexpr std::string_view default_file = "/etc/weft/weft.toml";

// One key set from outside the file. It passes the same checks, and the last for a key counts.
struct Override {
  std::string key;     // as in docs/config.md: "election.priority"
  std::string value;   // as typed: "5", "auto", "200ms"; the items of a list joined by commas
  std::string origin;  // the place that an error names: "--priority"
};

struct Sources {
  std::optional<std::string> file;  // none: default_file, if it exists
  std::vector<Override> overrides;
};

// A rule of the QoS policy, in words.
struct ShownRule {
  std::string place;
  std::string text;
};

struct Loaded {
  Config config;
  std::string file;                            // empty if none was read
  std::vector<std::string> files;              // that one, and those of conf.d
  bool from_opensm{};                          // the file was an opensm.conf
  std::vector<Finding> notes;                  // of severity info or warning
  std::map<std::string, std::string> origins;  // by key: "FILE:LINE" or a flag; absent: default
  std::map<Guid, LidRange> leases;             // by port GUID, from subnet.guid2lid_file
  std::vector<ShownRule> policy_rules;         // in the order in which they are tried
  std::optional<Problem> replaced_engine;  // why auto stands in for the OpenSM engine that is named
};

// Reads every file that the config names, too. Throws Error.
Loaded load(const Sources& sources, const Files& files = disk_files());

}  // namespace weft::config
