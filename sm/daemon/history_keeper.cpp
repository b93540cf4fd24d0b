#include "sm/daemon/history_keeper.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <mutex>
#include <utility>

#include <endian.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "history/reader.hpp"
#include "history/writer.hpp"
#include "sm/daemon/file_writes.hpp"

namespace weft::weftd {
namespace {

constexpr std::size_t most_waiting_events = 4096;
constexpr std::size_t most_waiting_sample_bytes = 4 << 20;
constexpr std::uint64_t spare_disk_mebibytes = 16;
constexpr Duration history_retry_interval = 30s;
// A nearly full disk takes a write now and then, which is no news.
constexpr unsigned writes_to_resume = 3;
constexpr const char* access_list_attribute = "system.posix_acl_access";

// A group that does not exist is reported when the socket is opened.
std::optional<gid_t> find_reading_group(const std::string& name) {
  if (const group* found = ::getgrnam(name.c_str())) return found->gr_gid;
  return parse_number(name);
}

// A file has one group, so the second needs an access control list.
int let_second_group_read(const std::string& directory, gid_t group) {
  const auto entry = [](std::uint16_t tag, std::uint16_t rights, std::uint32_t id = UINT32_MAX) {
    return posix_acl_xattr_entry{htole16(tag), htole16(rights), htole32(id)};
  };
  constexpr std::uint16_t read = ACL_READ | ACL_EXECUTE;
  const struct {
    posix_acl_xattr_header header;
    std::array<posix_acl_xattr_entry, 5> entries;
  } list{{htole32(POSIX_ACL_XATTR_VERSION)},
         {entry(ACL_USER_OBJ, read | ACL_WRITE), entry(ACL_GROUP_OBJ, read),
          entry(ACL_GROUP, read, group), entry(ACL_MASK, read), entry(ACL_OTHER, 0)}};
  return ::setxattr(directory.c_str(), access_list_attribute, &list, sizeof list, 0);
}

// Opens the directory to the groups that may use the socket, and to nobody else.
void share_directory(const std::string& directory, const std::vector<gid_t>& groups,
                     const EventSink& report) {
  const char* path = directory.c_str();
  ::removexattr(path, access_list_attribute);
  const bool is_shared =
      ::chmod(path, 0700) == 0 &&
      (groups.empty() ||
       (::chown(path, static_cast<uid_t>(-1), groups[0]) == 0 && ::chmod(path, 0750) == 0)) &&
      (groups.size() < 2 || let_second_group_read(directory, groups[1]) == 0);
  if (is_shared) return;
  report({Severity::warning,
          {"history-unreadable", directory,
           "cannot be opened to the groups that may use the socket: " + errno_text(errno),
           "Read the history as root."}});
}

// The samples must not take the room that the state file needs. Some file systems give no size.
bool is_disk_nearly_full(const std::string& directory) {
  struct statvfs disk{};
  return ::statvfs(directory.c_str(), &disk) == 0 && disk.f_blocks > 0 &&
         disk.f_bavail * disk.f_frsize < spare_disk_mebibytes << 20;
}

// Drops the oldest, but never the latest sample of a subnet.
bool drop_samples_over_limit(std::deque<history::DatedSample>& samples) {
  std::size_t bytes = 0;
  std::vector<std::string> subnets;
  const std::size_t before = samples.size();
  for (std::size_t i = before; i-- > 0;) {
    if (std::ranges::count(subnets, samples[i].subnet) == 0) {
      subnets.push_back(samples[i].subnet);
      continue;
    }
    bytes += (samples[i].sample->ports.size() + 16) * sizeof(discovery::PortSample);
    if (bytes > most_waiting_sample_bytes) {
      samples.erase(samples.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
  return samples.size() < before;
}

}  // namespace

struct HistoryKeeper::Result {
  std::vector<Finding> events;
  std::optional<Problem> failure;
  bool had_samples{};
};

struct HistoryKeeper::Shared {
  explicit Shared(const std::string& state)
      : directory{history::directory_in(state)},
        file{history::file_in(state)},
        writer{file, {state + "/events.jsonl.1", state + "/events.jsonl"}} {}

  // On the thread.
  void write(Result& result) {
    std::unique_lock lock{mutex};
    history::Backlog taken = std::exchange(backlog, {});
    const history::Limits limits_now = limits;
    is_queued = false;
    lock.unlock();
    if (taken.events.empty() && taken.samples.empty()) return;

    result.had_samples = !taken.samples.empty();
    const auto report = [&](Finding event) { result.events.push_back(std::move(event)); };
    try {
      make_directory(report);
      if (result.had_samples && is_disk_nearly_full(directory)) {
        taken.samples.clear();
        result.failure = Problem{"history-not-saved", file,
                                 fmt::format("takes no samples, as its disk has under {} MiB left",
                                             spare_disk_mebibytes),
                                 "Free some space, or lower history.max_mib."};
      }
      if (!taken.events.empty() || !taken.samples.empty()) {
        writer.write(taken, Time::clock::now(), limits_now, report);
      }
    } catch (const Error& error) {
      result.failure = error.problem();
    }
    // Events are small, so they wait for the disk to come back.
    lock.lock();
    backlog.events.insert(backlog.events.begin(), taken.events.begin(), taken.events.end());
    if (backlog.events.size() > most_waiting_events) backlog.events.resize(most_waiting_events);
  }

  void make_directory(const EventSink& report) {
    std::error_code error = make_directory_of(directory);
    const bool is_new = !error && ::mkdir(directory.c_str(), 0700) == 0;
    if (!error && !is_new && errno != EEXIST) error = {errno, std::generic_category()};
    if (error) {
      throw Error{{"history-not-saved", file, "cannot be written: " + error.message(), ""}};
    }
    if (!std::exchange(is_shared, true) || is_new) share_directory(directory, groups, report);
  }

  const std::string directory, file;
  std::vector<gid_t> groups;
  history::Writer writer;
  bool is_shared{};

  std::mutex mutex;  // of what follows
  history::Backlog backlog;
  history::Limits limits;
  bool is_queued{};
};

HistoryKeeper::HistoryKeeper(EventLoop& loop, EventDispatcher& events,
                             const config::Daemon& settings)
    : events_{events},
      shared_{std::make_shared<Shared>(settings.state_directory)},
      retry_{loop},
      thread_{loop} {
  for (const std::string& name : {settings.socket_group, settings.socket_read_group}) {
    if (const auto group = name.empty() ? std::nullopt : find_reading_group(name)) {
      if (std::ranges::count(shared_->groups, *group) == 0) shared_->groups.push_back(*group);
    }
  }
  reconfigure(settings);
  events_.copy_to([this](const control::PastEvent& event) { add(event); });
}

HistoryKeeper::~HistoryKeeper() {
  events_.copy_to(nullptr);
  shared_->writer.skip_checks();
  write();
}

void HistoryKeeper::reconfigure(const config::Daemon& settings) {
  is_enabled_ = settings.history_days > 0;
  if (!is_enabled_) return;
  const std::scoped_lock lock{shared_->mutex};
  shared_->limits = {settings.history_days * 24h, std::int64_t{settings.history_mib} << 20};
}

void HistoryKeeper::link_beside(const std::string& socket) const {
  namespace fs = std::filesystem;
  const fs::path link = history::link_beside(socket);
  std::error_code ignored;  // without the link, `weft` looks in the config's state directory
  if (fs::is_symlink(link, ignored)) fs::remove(link, ignored);
  fs::create_symlink(fs::absolute(shared_->file, ignored), link, ignored);
}

void HistoryKeeper::add(const control::PastEvent& event) {
  if (!is_enabled_) return;
  {
    const std::scoped_lock lock{shared_->mutex};
    std::vector<control::PastEvent>& waiting = shared_->backlog.events;
    if (waiting.size() < most_waiting_events) waiting.push_back(event);
  }
  if (!retry_.is_set()) write();
}

void HistoryKeeper::add(const std::string& subnet, const discovery::SamplePointer& sample,
                        const std::vector<Problem>& raised) {
  if (!is_enabled_) return;
  const auto ended = std::chrono::system_clock::now() - (Time::clock::now() - sample->ended);
  history::DatedSample dated{subnet, sample, std::chrono::floor<WallTime::duration>(ended)};
  for (const Problem& problem : raised) dated.open_findings.insert(history::finding_key(problem));
  std::unique_lock lock{shared_->mutex};
  shared_->backlog.samples.push_back(std::move(dated));
  const bool is_behind = drop_samples_over_limit(shared_->backlog.samples);
  lock.unlock();
  if (is_behind) {
    on_written({.failure = Problem{"history-not-saved", shared_->file,
                                   "is on a disk that is too slow for the samples", ""},
                .had_samples = true});
  }
  write();
}

void HistoryKeeper::write() {
  {
    const std::scoped_lock lock{shared_->mutex};
    const history::Backlog& backlog = shared_->backlog;
    if (backlog.events.empty() && backlog.samples.empty()) return;
    if (std::exchange(shared_->is_queued, true)) return;
  }
  const auto result = std::make_shared<Result>();
  thread_.run([shared = shared_, result] { shared->write(*result); },
              lifetime_.guard([this, result] { on_written(*result); }));
}

void HistoryKeeper::on_written(const Result& result) {
  if (result.failure) retry_.set(history_retry_interval, [this] { write(); });
  for (const Finding& event : result.events) events_.report(event);
  if (result.failure) {
    has_lost_samples_ = has_lost_samples_ || result.had_samples;
    if (std::exchange(writes_until_resumed_, writes_to_resume) > 0) return;
    Problem problem = *result.failure;
    if (problem.cure.empty()) problem.cure = "Check the disk and the space that it has left.";
    problem.cure = "The subnet is not affected, but the history gets a gap. " + problem.cure;
    return events_.report({Severity::warning, std::move(problem)});
  }
  retry_.cancel();
  // An event may fit where a sample does not.
  if (writes_until_resumed_ == 0 || (has_lost_samples_ && !result.had_samples)) return;
  if (--writes_until_resumed_ > 0) return;
  has_lost_samples_ = false;
  events_.report({Severity::info, {"history-resumed", shared_->file, "is written again", ""}});
}

}  // namespace weft::weftd
