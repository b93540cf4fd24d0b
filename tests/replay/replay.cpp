#include "tests/replay/replay.hpp"

#include <map>

#include "sm/manager/record_format.hpp"

namespace weft::replay {
namespace {

using Kind = sm::RecordEntry::Kind;

// One manager, with a transport and an executor that do only what the record says.
class ReplayedManager final : public mad::Transport, public Executor {
 public:
  explicit ReplayedManager(EventSink report) : report_{std::move(report)} {}

  [[nodiscard]] const sm::SentDigest& sent() const { return sent_; }
  void fail_send(const sm::RecordEntry& entry) {
    failures_[entry.sent.count] = static_cast<int>(entry.number);
  }

  // False if the manager has not asked for the task that the entry runs.
  bool play(const sm::RecordEntry& entry) {
    now_ = entry.time;
    if (entry.kind == Kind::begin) {
      // With no disk, a manager would not wait for the entries that say that a write has ended.
      const sm::Hooks hooks{
          .report = report_, .store = [](const sm::StoredState&) {}, .incarnation = entry.number};
      manager_.emplace(*this, *this, hooks, entry.command.config, entry.stored);
      return true;
    }
    if (!manager_) return false;
    if (entry.kind == Kind::packet) manager_->on_packet(entry.packet);
    if (entry.kind == Kind::command) carry_out(*manager_, entry.command, [](const sm::Outcome&) {});
    if (entry.kind == Kind::stored) manager_->on_stored(entry.number, entry.failure);
    if (entry.kind == Kind::end) manager_.reset();
    if (entry.kind != Kind::task && entry.kind != Kind::job) return true;
    const auto task = tasks_.extract(entry.number);
    if (task) task.mapped()();
    return !task.empty();
  }

  std::error_code send(const mad::Address& to, mad::Bytes message, Duration /*patience*/) override {
    const auto failure = failures_.extract(sent_.count);
    sent_.add(to, message);
    return {failure ? failure.mapped() : 0, std::generic_category()};
  }
  [[nodiscard]] Time now() const override { return now_; }
  void at(Time /*when*/, Task task) override { tasks_[next_task_++] = std::move(task); }
  void offload(Task work, Task done) override {
    tasks_[next_task_++] = [work = std::move(work), done = std::move(done)] {
      work();
      done();
    };
  }

 private:
  EventSink report_;
  Time now_;
  sm::SentDigest sent_;
  std::map<std::uint64_t, int> failures_;
  std::map<std::uint64_t, Task> tasks_;
  std::uint64_t next_task_{};
  std::optional<sm::Manager> manager_;
};

Problem diverged(std::size_t input, std::string fault) {
  return {"replay-diverged", fmt::format("input {}", input), std::move(fault),
          "Replay with the version of Weft that made the record."};
}

}  // namespace

Result replay(std::string_view record,
              const std::function<void(Duration, const Finding&)>& on_event) {
  if (!record.starts_with(sm::record_magic)) {
    throw Error{{"not-a-record", "the file", "was not written by weftd --record", ""}};
  }
  record.remove_prefix(sm::record_magic.size());

  Result result;
  std::map<std::uint32_t, ReplayedManager> managers;
  std::optional<sm::RecordEntry> next = sm::take_record_entry(record);
  const Time start = next ? next->time : Time{};
  Time now = start;
  const EventSink report = [&](const Finding& event) { on_event(now - start, event); };

  while (next && !result.divergence) {
    const sm::RecordEntry entry = std::move(*next);
    ReplayedManager& manager = managers.try_emplace(entry.manager, report).first->second;
    // The sends that failed during an input follow it in the record.
    while ((next = sm::take_record_entry(record)) && next->kind == Kind::send_failed) {
      manager.fail_send(*next);
    }
    now = entry.time;
    ++result.inputs;
    if (manager.sent() != entry.sent) {
      result.divergence = diverged(
          result.inputs, fmt::format("the {} packets sent before it are not the {} on record",
                                     manager.sent().count, entry.sent.count));
    } else if (!manager.play(entry)) {
      result.divergence = diverged(result.inputs, "is one that the manager did not ask for");
    }
  }
  result.managers = managers.size();
  for (const auto& [number, manager] : managers) result.packets_sent += manager.sent().count;
  return result;
}

}  // namespace weft::replay
