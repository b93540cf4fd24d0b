#include "ib/attributes.hpp"

namespace weft {

std::string to_string(NodeKind kind) {
  return std::array{"host", "switch", "router"}.at(raw(kind) - 1);
}

std::string to_string(PortState state) {
  return std::array{"Unknown", "Down", "Initializing", "Armed", "Active"}.at(raw(state));
}

std::string to_string(PhysicalState state) {
  return std::array{"Unknown",  "Sleep",  "Polling",  "Disabled",
                    "Training", "LinkUp", "Recovery", "Test"}
      .at(raw(state));
}

std::string to_string(SmState state) {
  return std::array{"not-active", "discovering", "standby", "master"}.at(raw(state));
}

}  // namespace weft
