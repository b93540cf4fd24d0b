// Records every input of a Manager for `weftd --record`. The manager is deterministic, so the same
// inputs at the same times make it do the same again.
//
// To make times the same, the clock stands still during each input. Keys are replaced by stand-ins
// that are equal where the keys were, which is all that a manager can tell about a key.
#pragma once

#include <unordered_map>

#include "base/lifetime.hpp"
#include "sm/manager/record_format.hpp"

namespace weft::sm {

// Replaces M_Keys, SM_Keys, SA keys and ServiceKeys with stand-ins.
class KeyMask {
 public:
  void apply(mad::MutableBytes message);
  [[nodiscard]] ConfigPointer applied_to(const config::Config& config);

 private:
  std::uint64_t stand_in(std::uint64_t key);

  std::unordered_map<std::uint64_t, std::uint64_t> stand_ins_;
};

// Give this to the manager as its transport and its executor.
class Recorder final : public mad::Transport, public Executor {
 public:
  // Gets each entry before the manager gets the input, so that a crash is on record.
  using Sink = std::function<void(const std::string&)>;

  // `number` tells this manager's entries from others' in the same record.
  Recorder(mad::Transport& transport, Executor& executor, Sink sink, std::uint32_t number,
           const config::Config& config, const StoredState& stored, std::uint64_t incarnation);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() override;

  // Call these just before the manager is given the same.
  void note(const mad::Packet& packet);
  void note(AdminCommand command);
  void note_stored(std::uint64_t count, const std::optional<Problem>& failure);

  std::error_code send(const mad::Address& to, mad::Bytes message, Duration patience) override;
  [[nodiscard]] Time now() const override { return now_; }
  void at(Time when, Task task) override;
  void offload(Task work, Task done) override;

 private:
  void begin_input(RecordEntry entry);
  void write(RecordEntry entry);
  Task noted(RecordEntry::Kind kind, Task task);

  mad::Transport& transport_;
  Executor& executor_;
  Sink sink_;
  std::uint32_t number_;
  KeyMask mask_;
  Time now_;
  SentDigest sent_;
  std::uint64_t tasks_{};
  Lifetime lifetime_;
};

}  // namespace weft::sm
