#include "sm/daemon/state_file.hpp"

#include <filesystem>
#include <mutex>

#include <unistd.h>

#include "ib/problem.hpp"
#include "sm/daemon/file_writes.hpp"

namespace weft::weftd {
namespace {

constexpr std::size_t max_state_bytes = 64 << 20;
constexpr Duration write_retry_interval = 30s;

}  // namespace

void override_leases(sm::StoredState& state, const std::map<Guid, LidRange>& leases) {
  std::set<Lid> taken;
  for (const auto& [guid, lids] : leases) {
    for (unsigned i = 0; i < lids.size(); ++i) taken.insert(lids.base + i);
  }
  std::erase_if(state.leases, [&](const auto& lease) {
    const auto next = taken.lower_bound(lease.second.base);
    return next != taken.end() && lease.second.contains(*next);
  });
  for (const auto& [guid, lids] : leases) state.leases[guid] = lids;
}

struct StateFile::WriteQueue {
  std::mutex mutex;
  std::shared_ptr<const sm::StoredState> latest;
  std::uint64_t count{};  // of the states that have been given
  bool queued{};
};

StateFile::StateFile(EventLoop& loop, WorkerThread& disk, const std::string& directory, Guid port,
                     Access access, EventSink report)
    : disk_{disk},
      path_{fmt::format("{}/{}.json", directory, port)},
      access_{access},
      report_{std::move(report)},
      queue_{std::make_shared<WriteQueue>()},
      retry_{loop} {}

sm::StoredState StateFile::load() {
  if (::access(path_.c_str(), F_OK) != 0) return {};
  try {
    // Opening a FIFO would block.
    if (std::error_code ignored; !std::filesystem::is_regular_file(path_, ignored)) {
      throw Error{{"state-damaged", path_, "is not a regular file", ""}};
    }
    return decode_state(read_text_file(path_, max_state_bytes), path_);
  } catch (const Error& error) {
    Problem problem = error.problem();
    problem.cure = "The LIDs found in the fabric are adopted.";
    if (access_ == Access::read_write) problem.cure += set_aside(path_);
    report_({Severity::warning, problem});
    return {};
  }
}

void StateFile::store(const sm::StoredState& state) {
  auto copy = std::make_shared<const sm::StoredState>(state);
  {
    const std::scoped_lock lock{queue_->mutex};
    queue_->latest = std::move(copy);
    ++queue_->count;
  }
  write();
}

void StateFile::write() {
  {
    const std::scoped_lock lock{queue_->mutex};
    if (std::exchange(queue_->queued, true)) return;
  }
  const auto error = std::make_shared<std::error_code>();
  const auto count = std::make_shared<std::uint64_t>();
  disk_.run(
      [queue = queue_, path = path_, access = access_, error, count] {
        std::unique_lock lock{queue->mutex};
        const auto state = queue->latest;
        *count = queue->count;
        queue->queued = false;
        lock.unlock();
        if (access == Access::read_write) *error = replace_file(path, encode_state(*state));
      },
      lifetime_.guard([this, error, count] { on_written(*count, *error); }));
}

void StateFile::on_written(std::uint64_t count, std::error_code error) {
  const bool was_failing = std::exchange(failing_, bool{error});
  std::optional<Problem> failure;
  if (error) {
    retry_.set(write_retry_interval, [this] { write(); });
    failure = {"state-not-saved", path_, "cannot be written: " + error.message(),
               "The subnet is not affected, but after a restart an absent host may get another "
               "LID, and recent drains and edits may be lost. Free space in the state directory or "
               "make it writable, or name another with --state-dir."};
    if (!was_failing) report_({Severity::warning, *failure});
  } else if (was_failing) {
    report_({Severity::info, {"state-saved", path_, "is being written again", ""}});
  }
  if (on_stored) on_stored(count, failure);
}

}  // namespace weft::weftd
