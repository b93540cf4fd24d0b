// Silences are known faults that are not reported until a date. docs/doctor.md has the file format.
#pragma once

#include <chrono>
#include <set>
#include <span>

#include "fabric/resolve.hpp"
#include "health/evidence.hpp"

namespace weft::health {

struct Silence {
  std::chrono::year_month_day last_day;
  std::string code;
  std::string place;  // a node or a port; empty for any
};

// What a silence's place stands for.
class SilencedPlace {
 public:
  explicit SilencedPlace(const std::string& typed);

  // These add what the place names there.
  void add_ports(const Fabric& fabric, const NameIndex& names);
  void add_local_port(const mad::LocalPort& port);

  [[nodiscard]] bool has(const Problem& problem) const;

 private:
  std::string typed_;
  std::set<PortKey> ports_;
  std::set<std::string> names_;  // of what is in no fabric: local ports, interfaces and files
};

// `text` is clean text, and `name` is for messages. Throws Error.
std::vector<Silence> parse_silences(std::string_view text, const std::string& name);

// Takes the silenced findings out of the list, and returns them.
std::vector<Finding> take_silenced(std::vector<Finding>& findings, const Evidence& evidence,
                                   std::span<const Silence> silences,
                                   std::chrono::year_month_day today);

}  // namespace weft::health
