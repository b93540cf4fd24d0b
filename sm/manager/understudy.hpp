// What a standby does so that a takeover goes unnoticed: it keeps the fabric, the LIDs and the
// multicast groups in view, and says beforehand if its partitions differ from the fabric's.
#pragma once

#include "discovery/table_reader.hpp"
#include "sm/manager/election.hpp"

namespace weft::sm {

class Understudy {
 public:
  Understudy(Subnet& subnet, Election& election);

  void look_soon(Duration delay = {});
  [[nodiscard]] const std::vector<Problem>& problems() const { return problems_; }

 private:
  void look();
  void study();
  [[nodiscard]] std::vector<Problem> partition_problems() const;
  void learn_groups();

  Subnet& subnet_;
  Election& election_;
  discovery::TableReader reader_;
  mad::Batch queries_;
  Alarm look_alarm_, groups_alarm_;
  Time look_started_{};
  bool busy_{};
  std::shared_ptr<const Fabric> fabric_;
  Held held_;
  std::vector<Problem> last_found_, problems_;
};

}  // namespace weft::sm
