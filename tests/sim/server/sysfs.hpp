// What /sys and /dev show to a program whose adapters are some of the simulated nodes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/sim/network.hpp"

namespace weft::sim {

// The adapters are called sim0, sim1 and so on, and their ports umad0, umad1 and so on.
class Sysfs {
 public:
  // Node names with commas between; empty for the origin. Throws Error for an unknown one.
  Sysfs(Network& network, std::string_view hosts);

  [[nodiscard]] std::optional<std::string> read(std::string_view path) const;
  [[nodiscard]] std::optional<std::vector<std::string>> list(std::string_view path) const;
  // By the number that ends the path of a device file. Null if there is none.
  [[nodiscard]] Port* port_of(std::string_view device_file) const;

 private:
  [[nodiscard]] Device* adapter(std::string_view name) const;
  [[nodiscard]] Port* port(std::string_view adapter_name, std::string_view number) const;

  std::vector<Device*> adapters_;
  std::vector<Port*> ports_;
};

}  // namespace weft::sim
