// Stores what an SM keeps across restarts, such as LID leases, drains and the policy in force.
// There is one file for each local port GUID. It does the job of OpenSM's guid2lid, and more.
#pragma once

#include <string>

#include "ib/problem.hpp"
#include "sm/daemon/event_loop.hpp"
#include "sm/manager/stored_parts.hpp"

namespace weft::weftd {

using sm::decode_state;
using sm::encode_state;

// The leases of OpenSM's guid2lid replace stored ones of the same port, or of the same LIDs.
void override_leases(sm::StoredState& state, const std::map<Guid, LidRange>& leases);

// A disk error is never fatal: it is reported once, and the write is tried again.
class StateFile {
 public:
  enum class Access { read_only, read_write };

  StateFile(EventLoop& loop, WorkerThread& disk, const std::string& directory, Guid port,
            Access access, EventSink report);

  // A file that cannot be understood is set aside, and the state is empty.
  sm::StoredState load();
  // Returns at once. Of several states that wait for the disk, only the last is written.
  void store(const sm::StoredState& state);

  // Runs after each write, with the number of calls to store() that it covers.
  std::function<void(std::uint64_t count, const std::optional<Problem>& failure)> on_stored;

 private:
  struct WriteQueue;

  void write();
  void on_written(std::uint64_t count, std::error_code error);

  WorkerThread& disk_;
  std::string path_;
  Access access_;
  EventSink report_;
  std::shared_ptr<WriteQueue> queue_;
  bool failing_{};
  Alarm retry_;
  Lifetime lifetime_;
};

}  // namespace weft::weftd
