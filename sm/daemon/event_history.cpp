#include "sm/daemon/event_history.hpp"

#include <filesystem>
#include <mutex>
#include <utility>

#include "base/text_file.hpp"
#include "sm/daemon/file_writes.hpp"

namespace weft::weftd {
namespace {

// Opening the file for each append lets the daemons of one host share it.
std::error_code append_and_rotate(const std::string& path, const std::string& lines) {
  std::error_code error;
  if (std::filesystem::file_size(path, error) >= EventHistory::bytes_per_file && !error) {
    std::filesystem::rename(path, path + ".1", error);
  }
  return append_to_file(path, lines);
}

}  // namespace

struct EventHistory::WriteQueue {
  std::mutex mutex;
  std::string lines;
  bool needs_newline{};
};

EventHistory::EventHistory(WorkerThread& disk, const std::string& directory, EventSink report)
    : disk_{disk}, report_{std::move(report)}, queue_{std::make_shared<WriteQueue>()} {
  if (directory.empty()) return;
  path_ = directory + "/events.jsonl";
  read(path_ + ".1");
  read(path_);
}

void EventHistory::read(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  // Opening a FIFO would block. A link to /dev/null is a way to keep no history.
  if (fs::exists(status) && !fs::is_regular_file(status) && !fs::is_character_file(status)) {
    const Problem problem{"state-damaged", path, "is not a regular file",
                          "The events that it should hold are lost." + set_aside(path)};
    // Not at once, since the receiver of reports is still being constructed.
    disk_.run([] {}, lifetime_.guard([this, problem] { report_({Severity::warning, problem}); }));
  }
  if (!fs::is_regular_file(status)) return;
  std::string text;
  try {
    text = read_text_file(path, 4 * bytes_per_file);
  } catch (const Error&) {
    return;  // the history is not worth a failed start
  }
  queue_->needs_newline = !text.empty() && text.back() != '\n';
  for (const std::string_view line : lines_of(text)) {
    try {
      if (!line.empty()) remember(control::decode_event(line));
    } catch (const Error&) {
      continue;  // a crash or a full disk cut the line short
    }
  }
}

void EventHistory::remember(control::PastEvent event) {
  if (event.id) ids_.insert(*event.id);
  events_.push_back(std::move(event));
  if (events_.size() <= most_events) return;
  if (events_.front().id) ids_.erase(*events_.front().id);
  events_.pop_front();
}

void EventHistory::add(control::PastEvent event) {
  if (on_added) on_added(event);
  // An event about a whole subnet would otherwise fill a file by itself.
  if (auto& ports = event.what.ports; ports.size() > most_ports) {
    ports = std::vector(ports.begin(), ports.begin() + most_ports);
  }
  const std::string line = encode(event);
  remember(std::move(event));
  if (path_.empty()) return;
  {
    const std::scoped_lock lock{queue_->mutex};
    const bool queued = !queue_->lines.empty();
    if (std::exchange(queue_->needs_newline, false)) queue_->lines += '\n';
    if (queue_->lines.size() < bytes_per_file) queue_->lines += line;
    if (queued) return;
  }
  const auto error = std::make_shared<std::error_code>();
  disk_.run(
      [queue = queue_, path = path_, error] {
        std::unique_lock lock{queue->mutex};
        const std::string lines = std::exchange(queue->lines, {});
        lock.unlock();
        *error = append_and_rotate(path, lines);
      },
      lifetime_.guard([this, error] {
        if (!*error || std::exchange(failure_reported_, true)) return;
        report_({Severity::warning,
                 {"history-not-saved", path_, "cannot be written: " + error->message(),
                  "`weft events` will no longer show these events after weftd has stopped."}});
      }));
}

}  // namespace weft::weftd
