#include "sm/manager/partition_trust.hpp"

namespace weft::sm {

void PartitionTrust::on_in_step(Lid master, bool master_doubts) {
  in_step_ = context_.now();
  last_master_ = master;
  is_unconfirmed_ = master_doubts;
}

void PartitionTrust::on_standby(bool was_master) {
  // The new master may have been at work in another half of the subnet.
  if (was_master) in_step_.reset();
  own_half_.reset();
  is_agreed_ = false;
}

void PartitionTrust::on_master(bool was_master) {
  // A takeover from a master that stalls takes less than this.
  constexpr Duration in_step_life = 60s;
  const Port* port = context_.local_port();
  const Lid master = port != nullptr ? port->info.settings.sm_lid : no_lid;
  const Lid own = port != nullptr ? port->info.settings.lids.base : no_lid;
  const bool had_other_master = master != no_lid && master != own && master != last_master_;
  is_fresh_ =
      in_step_ && context_.now() - *in_step_ < in_step_life && !(was_master && had_other_master);
  was_away_ = had_other_master && context_.stored().own.has_shared;
}

void PartitionTrust::on_master_tick() {
  const Port* port = context_.local_port();
  if (port == nullptr || !is_fresh_) return;
  in_step_ = context_.now();
  last_master_ = port->info.settings.lids.base;
}

void PartitionTrust::on_merged(Guid port) {
  is_fresh_ = true;
  if (own_half_ && !own_half_->contains(port)) own_half_.reset();
}

void PartitionTrust::on_programmed() {
  is_fresh_ = true;
  is_unconfirmed_ = false;
  own_half_.reset();
}

bool PartitionTrust::is_trusted() const {
  if (own_half_) return false;
  if (!is_shared(*context_.config(), config::PolicySection::partitions)) return is_agreed_;
  return is_fresh_ && !is_unconfirmed_;
}

}  // namespace weft::sm
