#include "sm/manager/disk_waiters.hpp"

#include <utility>

namespace weft::sm {

void DiskWaiters::on_written(std::uint64_t count, const std::optional<Problem>& failure) {
  written_ = count;
  failure_ = failure;
  if (!waiters_.empty()) release_at(executor_.now());
}

void DiskWaiters::when_written(StoredHandler done) {
  const Time now = executor_.now();
  waiters_.push_back({given_, now + longest_store, std::move(done)});
  release_at(written_ == given_ ? now : now + longest_store);
}

// One waiter is released at a time, since it may destroy this object.
void DiskWaiters::release_at(Time when) {
  executor_.at(when, lifetime_.guard([this] {
    if (waiters_.empty()) return;
    const bool is_written = waiters_.front().count <= written_;
    if (!is_written && executor_.now() < waiters_.front().deadline) return;
    const StoredHandler done = std::move(waiters_.front().done);
    waiters_.pop_front();
    if (!waiters_.empty()) release_at(executor_.now());
    const Problem slow{"state-not-saved", "the state directory",
                       fmt::format("has not taken a write in {} s", longest_store / 1s),
                       "Check the disk that holds it."};
    done(is_written ? std::optional{failure_} : slow);
  }));
}

}  // namespace weft::sm
