// Keeps track of which changes of the stored state have reached this host's disk.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "base/executor.hpp"
#include "base/lifetime.hpp"
#include "ib/problem.hpp"

namespace weft::sm {

// Gets nothing if the state is stored, and otherwise why it is not.
using StoredHandler = std::function<void(const std::optional<Problem>& failure)>;

inline constexpr Duration longest_store = 10s;

class DiskWaiters {
 public:
  explicit DiskWaiters(Executor& executor) : executor_{executor} {}

  void on_write() { ++given_; }
  void on_written(std::uint64_t count, const std::optional<Problem>& failure);
  [[nodiscard]] bool has_failed() const { return written_ == given_ && failure_; }
  // `done` never runs before this returns, or from inside on_written().
  void when_written(StoredHandler done);

 private:
  struct Waiter {
    std::uint64_t count{};
    Time deadline;
    StoredHandler done;
  };

  void release_at(Time when);

  Executor& executor_;
  std::uint64_t given_{}, written_{};
  std::optional<Problem> failure_;  // of the last write
  std::list<Waiter> waiters_;
  Lifetime lifetime_;
};

}  // namespace weft::sm
