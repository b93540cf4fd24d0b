#include "discovery/why_master.hpp"

namespace weft::discovery {

std::string why_master(const std::vector<KnownSm>& managers) {
  const KnownSm* master = nullptr;
  const KnownSm* next = nullptr;
  for (const KnownSm& sm : managers) {
    if (sm.ignored) continue;
    if (sm.state == SmState::master) {
      if (master != nullptr) {
        return fmt::format("{} and {} are both master, and the lower ranking one must hand over",
                           master->name, sm.name);
      }
      master = &sm;
    } else if (sm.answers && sm.state != SmState::not_active &&
               (next == nullptr || sm.priority > next->priority)) {
      next = &sm;
    }
  }
  if (master == nullptr) return "there is no master yet";
  if (next == nullptr) return fmt::format("{} is the only subnet manager", master->name);
  if (master->priority == next->priority) {
    return fmt::format("{} and {} both have priority {}, and {} {}", master->name, next->name,
                       master->priority, master->name,
                       master->guid < next->guid ? "has the lower GUID" : "was the master first");
  }
  return fmt::format("{} has priority {}, and {} has {}{}", master->name, master->priority,
                     next->name, next->priority,
                     master->priority < next->priority ? ", so a handover is due" : "");
}

}  // namespace weft::discovery
