// Whether two adapters are in one machine, for callers that cannot afford to group all Hosts.
#pragma once

#include "base/text.hpp"
#include "fabric/hosts.hpp"

namespace weft {

inline bool are_in_one_host(const Node& a, const Node& b) {
  if (a.guid() == b.guid()) return true;
  if (!is_host_adapter(a) || !is_host_adapter(b)) return false;
  if (a.info.system_guid != Guid{} && a.info.system_guid == b.info.system_guid) return true;
  // Two cards with the same host name and adapter name are in machines that were cloned.
  const std::string name = usable_host_name(a);
  return !name.empty() && equal_ignoring_case(name, usable_host_name(b)) &&
         (adapter_name(a).empty() || adapter_name(a) != adapter_name(b));
}

}  // namespace weft
