// Decides how much of its copy of the last master's view a new master goes by. The tables are taken
// if the stamps say that nothing was written after the copy, the first sweep shows the same
// switches on the same cables, and one LFT block of each switch reads as it was copied.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sm/manager/device_cache.hpp"
#include "sm/manager/view_receiver.hpp"

namespace weft::sm {

class ViewTakeover {
 public:
  // `copied` may be null.
  ViewTakeover(SmContext& context, std::shared_ptr<CopiedView> copied)
      : context_{context}, copied_{std::move(copied)} {}

  // The worker has yet to finish with the copy.
  [[nodiscard]] bool must_wait() const { return copied_ && copied_->is_being_verified; }

  // These two return false if the copy should have held and does not, which calls for a heavy
  // sweep. Each does its work once. The first fills the cache, less the sample blocks.
  bool adopt(DeviceCache& cache);
  bool check_samples(DeviceCache& cache);

  // The last master did not need the MFT blocks that its view lacks, so they are not read either.
  [[nodiscard]] bool knows_mfts() const { return has_mfts_ && routes_.are_written; }
  [[nodiscard]] bool has_adopted_tables() const { return routes_.are_written; }
  sa::RegistrationsByPort take_registrations() { return std::exchange(registrations_, {}); }
  plan::InheritedRoutes take_routes() { return std::exchange(routes_, {}); }

 private:
  void keep_samples(const Fabric& fabric, TableCache& tables);
  bool refuse(const std::string& why);

  SmContext& context_;
  std::shared_ptr<CopiedView> copied_;
  plan::InheritedRoutes routes_;
  sa::RegistrationsByPort registrations_;
  std::vector<std::pair<TableCache::Change, Block>> samples_;
  bool has_checked_{}, has_mfts_{};
};

}  // namespace weft::sm
