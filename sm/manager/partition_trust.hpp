// Decides whether a new master may trust the partitions that it has. If it may not, the plan
// withholds them where they would widen access.
#pragma once

#include "sm/manager/sm_context.hpp"

namespace weft::sm {

class PartitionTrust {
 public:
  explicit PartitionTrust(const SmContext& context) : context_{context} {}

  // A standby has all that its master has.
  void on_in_step(Lid master, bool master_doubts);
  void on_out_of_step() { in_step_.reset(); }
  void on_standby(bool was_master);

  // `was_master` if it has not been a standby since it last was the master.
  void on_master(bool was_master);
  void on_master_tick();
  // There has been a second master, of whose work these SMs know no more than this one.
  void on_rival(std::set<Guid> own_standbys) { own_half_ = std::move(own_standbys); }
  // The master has all that this SM has.
  void on_merged(Guid port);
  // The partitions may not be those that the last master went by.
  void doubt() { is_unconfirmed_ = true; }
  // Another master has had them in force, or an edit has replaced them.
  void end_doubt() { is_unconfirmed_ = false; }
  // The administrator has edited or reloaded this master's own file.
  void on_own_edit() { was_away_ = false; }
  // Without a secret: every SM's file has been edited to the same partitions.
  void on_agreed() { is_agreed_ = true; }
  // The only master has programmed its partitions.
  void on_programmed();

  [[nodiscard]] bool is_trusted() const;
  [[nodiscard]] bool is_in_doubt() const { return is_unconfirmed_; }
  // Another SM has been the master since this one last ran.
  [[nodiscard]] bool was_away() const { return was_away_; }

 private:
  const SmContext& context_;
  std::optional<Time> in_step_;             // when they were last known to be the latest
  Lid last_master_{};                       // as of that time
  std::optional<std::set<Guid>> own_half_;  // set until a second master's state has been merged
  bool is_fresh_{}, was_away_{}, is_unconfirmed_{}, is_agreed_{};
};

}  // namespace weft::sm
