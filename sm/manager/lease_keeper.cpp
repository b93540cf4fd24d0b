#include "sm/manager/lease_keeper.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "config/values.hpp"
#include "fabric/names.hpp"
#include "ib/hostlist.hpp"

namespace weft::sm {
namespace {

// Finds the leases that a GUID, a LID or a name means.
class LeaseIndex {
 public:
  LeaseIndex(const std::vector<LeaseState>& leases, const Fabric& fabric) {
    for (const LeaseState& lease : leases) {
      const auto port = fabric.find_port(lease.guid);
      const std::string name = port ? name_of(fabric, *port) : lease.absence.name;
      const std::string host = name.substr(0, name.find(' '));
      by_guid_.emplace(lease.guid, &lease);
      for (unsigned i = 0; i < lease.lids.size(); ++i)
        by_lid_.emplace(raw(lease.lids.base) + i, &lease);
      for (const std::string& one : std::set{name, host, host.substr(0, host.find('.'))}) {
        by_name_.emplace(one, &lease);
      }
    }
  }

  [[nodiscard]] std::vector<const LeaseState*> find(const std::string& word) const {
    constexpr std::size_t longest_lid = 6;  // 0xbfff
    const auto number = parse_number(word);
    if (number && word.size() <= longest_lid) return matches(by_lid_, *number);
    const auto guid = parse_guid(word);
    const auto found = guid ? matches(by_guid_, *guid) : std::vector<const LeaseState*>{};
    return found.empty() ? matches(by_name_, word) : found;
  }

 private:
  static std::vector<const LeaseState*> matches(const auto& index, const auto& key) {
    std::vector<const LeaseState*> found;
    for (auto [at, end] = index.equal_range(key); at != end; ++at) found.push_back(at->second);
    return found;
  }

  std::multimap<Guid, const LeaseState*> by_guid_;
  std::multimap<std::uint64_t, const LeaseState*> by_lid_;
  std::multimap<std::string, const LeaseState*> by_name_;
};

}  // namespace

LeaseKeeper::LeaseKeeper(SmContext& context) : context_{context}, last_tick_{context.now()} {
  context.on_departure = [this](Guid port, std::string name) {
    // A new master may only now learn of what the last one has counted.
    if (followed_leases_ == 0 && context_.stored().absences.contains(port)) return;
    away_[port] = {{context_.wall_seconds(), 0, std::move(name)}, served_};
  };
}

Absence LeaseKeeper::absence_of(Guid port) const {
  const auto away = away_.find(port);
  if (away == away_.end()) {
    const auto stored = context_.stored().absences.find(port);
    return stored == context_.stored().absences.end() ? Absence{} : stored->second;
  }
  Absence absence = away->second.absence;
  absence.seconds += static_cast<std::uint64_t>((served_ - away->second.counted_at) / 1s);
  return absence;
}

void LeaseKeeper::follow_fabric() {
  const auto fabric = context_.fabric();
  const StoredState& stored = context_.stored();
  if (followed_.lock() == fabric && followed_leases_ == stored.leases.size()) return;
  followed_ = fabric;
  followed_leases_ = stored.leases.size();
  const auto is_back = [&](const auto& entry) {
    return fabric->find_port(entry.first).has_value();
  };
  std::erase_if(away_, [&](const auto& entry) {
    return is_back(entry) || !stored.leases.contains(entry.first);
  });
  for (const auto& lease : stored.leases) {
    if (is_back(lease) || away_.contains(lease.first)) continue;
    away_[lease.first] = {absence_of(lease.first), served_};
  }
  // A stored age must not outlive the port's return, or a crash could make its lease expire early.
  if (std::ranges::any_of(stored.absences, is_back)) {
    auto absences = stored.absences;
    std::erase_if(absences, is_back);
    context_.store(&StoredState::absences, absences);
  }
}

void LeaseKeeper::on_poll_tick() {
  const Time now = context_.now();
  const Duration longest_tick =
      std::max<Duration>(5s, 2 * context_.config()->election.poll_interval);
  served_ += std::min(now - std::exchange(last_tick_, now), longest_tick);
  follow_fabric();

  const Duration expiry = context_.config()->subnet.lease_expiry;
  const Duration step = expiry == Duration{} ? 6h : std::clamp<Duration>(expiry / 16, 1s, 6h);
  if (served_ - checked_at_ < std::min<Duration>(step, 10min)) return;
  checked_at_ = served_;
  if (expiry != Duration{}) expire(expiry);
  const auto& stored = context_.stored().absences;
  const bool has_news =
      std::ranges::any_of(away_, [&](const auto& entry) { return !stored.contains(entry.first); });
  if (has_news || served_ - stored_at_ >= step) store();
}

void LeaseKeeper::store() {
  if (followed_leases_ == 0 && away_.empty()) return;
  follow_fabric();
  stored_at_ = served_;
  std::map<Guid, Absence> absences;
  for (const auto& [port, away] : away_) absences[port] = absence_of(port);
  context_.store(&StoredState::absences, absences);
}

void LeaseKeeper::expire(Duration expiry) {
  std::vector<Guid> expired;
  for (const auto& [port, away] : away_) {
    if (absence_of(port).seconds >= static_cast<std::uint64_t>(expiry / 1s))
      expired.push_back(port);
  }
  if (expired.empty()) return;
  drop(expired, about(expired, {"lease-expired", "",
                                fmt::format("lost {} after {} away",
                                            expired.size() == 1 ? "its lease" : "their leases",
                                            config::duration_text(expiry))}));
}

void LeaseKeeper::drop(const std::vector<Guid>& ports, Problem event) {
  auto leases = context_.stored().leases;
  for (const Guid port : ports) leases.erase(port);
  context_.store(&StoredState::leases, leases);
  follow_fabric();
  store();
  context_.report(Severity::info, std::move(event));
}

Problem LeaseKeeper::about(const std::vector<Guid>& ports, Problem problem) const {
  std::vector<std::string> names;
  const Fabric& fabric = *context_.fabric();
  for (const Guid guid : ports) {
    const auto port = fabric.find_port(guid);
    const std::string name = port ? name_of(fabric, *port) : absence_of(guid).name;
    const Lid lid = context_.stored().leases.at(guid).base;
    names.push_back(name.empty() ? fmt::format("{} (LID {})", guid, lid)
                                 : fmt::format("{} ({}, LID {})", name, guid, lid));
    if (port) problem.ports.push_back(fabric.key(*port));
  }
  problem.place = some_of(names, 8);
  return problem;
}

std::vector<LeaseState> LeaseKeeper::leases() const {
  std::vector<LeaseState> all;
  for (const auto& [port, lids] : context_.stored().leases) {
    const bool present = context_.fabric()->find_port(port).has_value();
    all.push_back({port, lids, present, present ? Absence{} : absence_of(port)});
  }
  return all;
}

Outcome LeaseKeeper::forget(const std::vector<std::string>& words, bool dry_run,
                            const std::string& asker) {
  const std::vector<LeaseState> all = leases();
  const LeaseIndex index{all, *context_.fabric()};
  std::set<Guid> absent;
  std::set<Guid> present;
  std::vector<std::string> unknown;
  std::size_t count = 0;
  for (const std::string& list : words) {
    const auto names = expand_hostlist(list);
    if (!names || (count += names->size()) > most_hostlist_names) {
      return {.refusal = Problem{"lease-unknown", '"' + list + '"', "is not a valid hostlist",
                                 hostlist_advice()}};
    }
    for (const std::string& name : *names) {
      const std::vector<const LeaseState*> found = index.find(name);
      if (found.empty()) unknown.push_back(name);
      // After a swap of cards, the host's name means the one that left.
      const bool has_absent = !std::ranges::all_of(found, &LeaseState::present);
      for (const LeaseState* lease : found) {
        if (!lease->present || !has_absent) (lease->present ? present : absent).insert(lease->guid);
      }
    }
  }
  for (const LeaseState& lease : all) {
    if (words.empty() && !lease.present) absent.insert(lease.guid);
  }

  Outcome outcome;
  if (!present.empty()) {
    outcome.problems.push_back(about({present.begin(), present.end()},
                                     {"lease-in-use", "", "cannot lose a lease while in the fabric",
                                      "Only an absent port's lease can be forgotten."}));
  }
  if (!unknown.empty())
    outcome.changes.push_back({"lease-unknown", fold_names(unknown), "had no lease"});
  if (absent.empty()) return outcome;
  const std::vector<Guid> ports{absent.begin(), absent.end()};
  Problem event = about(ports, {"lease-forgotten", "",
                                fmt::format("{} {}", dry_run ? "would lose" : "lost",
                                            ports.size() == 1 ? "its lease" : "their leases")});
  outcome.changes.push_back(event);
  if (!asker.empty()) event.fault += fmt::format(", as {} asked", asker);
  if (!dry_run) drop(ports, std::move(event));
  return outcome;
}

}  // namespace weft::sm
