#include "cluster/exchange.hpp"

#include <algorithm>
#include <utility>

#include "cluster/own_ports.hpp"

namespace weft::cluster {
namespace {

constexpr Duration hello_interval = 2s;
constexpr Duration first_retry = 250ms;
constexpr unsigned most_doublings = 7;  // of the wait after a failure
// A record may arrive before the one whose cable leads to it.
constexpr Duration time_to_be_claimed = 10s;
constexpr Duration oldest_age = std::chrono::years{50};

Guid guid_of(const PortRecord& port) { return port.near.guid; }

std::uint64_t milliseconds_of(Duration age) {
  const auto bounded = std::clamp(age, Duration{}, oldest_age);
  return static_cast<std::uint64_t>(std::chrono::floor<std::chrono::milliseconds>(bounded).count());
}

bool says_the_same(const HostRecord& a, const HostRecord& b) {
  return a.id == b.id && a.name == b.name && a.ports == b.ports && a.forgotten == b.forgotten;
}

}  // namespace

// Sequence numbers start from the clock, so that a restarted host's record is nearly always the
// newer at once. take() deals with a clock that has gone back.
Exchange::Exchange(std::string host_name, WallTime started)
    : last_start_{static_cast<std::uint64_t>(started.time_since_epoch().count())},
      own_{.sequence = last_start_, .name = std::move(host_name)} {}

bool Exchange::is_in_a_cluster() const { return std::ranges::any_of(own_.ports, is_in_cluster); }

const PortRecord* Exchange::own_port(Guid port) const {
  const auto found = std::ranges::find(own_.ports, port, guid_of);
  return found == own_.ports.end() ? nullptr : &*found;
}

bool Exchange::is_retired(Guid port) const {
  if (const PortRecord* own = own_port(port)) return own->retired;
  const auto stored = std::ranges::find(restored_, port, guid_of);
  return stored != restored_.end() && stored->retired;
}

Records Exchange::records(Time now) const {
  Records all;
  if (!is_in_a_cluster()) return all;
  all.records.push_back({own_, milliseconds_of(now - issued_), true});
  for (const auto& [id, held] : held_) {
    all.records.push_back({held.host, milliseconds_of(now - held.issued)});
  }
  return all;
}

void Exchange::restore(Guid port, const Records& stored, Duration elapsed, Time now) {
  for (AgedRecord record : stored.records) {
    if (!record.local) {
      // Only a neighbour can tell that it is still current.
      const Duration age = record.age() + std::clamp(elapsed, Duration{}, oldest_age);
      record.age_ms = milliseconds_of(std::max(age, record_lifetime));
      take(record, now);
      continue;
    }
    for (PortRecord& old : record.host.ports) {
      old.contact = Contact::none;
      if (old.near.guid == port) restored_.push_back(old);
    }
    own_.sequence = std::max(own_.sequence, record.host.sequence);
    for (const Forgotten& request : record.host.forgotten) {
      if (std::ranges::count(own_.forgotten, request) == 0) own_.forgotten.push_back(request);
    }
  }
}

void Exchange::observe(std::vector<PortRecord> ports, Time now, WallTime wall) {
  std::vector<PortRecord> before = own_.ports;
  before.insert(before.end(), restored_.begin(), restored_.end());
  carry_over(before, ports, wall);
  std::erase_if(restored_, [&](const PortRecord& old) {
    return std::ranges::count(ports, old.near.guid, guid_of) > 0;
  });
  // If there are too many, those that matter come first.
  std::ranges::sort(ports, {}, [](const PortRecord& one) {
    return std::pair{!is_in_cluster(one), one.near.guid};
  });
  HostRecord next{.name = own_.name, .ports = std::move(ports), .forgotten = own_.forgotten};
  if (!next.ports.empty()) next.id = guid_of(*std::ranges::min_element(next.ports, {}, guid_of));
  issue(std::move(next), now);
  follow_neighbours(now);
  tidy(now);
}

void Exchange::issue(HostRecord record, Time now) {
  shorten(record);
  const bool is_news = !says_the_same(record, own_);
  if (!is_news && now - issued_ < refresh_interval) return;
  record.sequence = own_.sequence + 1;
  if (const auto old = held_.find(record.id); old != held_.end()) {
    record.sequence = std::max(record.sequence, old->second.host.sequence + 1);
    held_.erase(old);
  }
  own_ = std::move(record);
  issued_ = now;
  if (is_news) ++revision_;
}

void Exchange::take(const AgedRecord& record, Time now) {
  const HostRecord& host = record.host;
  if (host.id == own_.id) {
    // It is from an earlier run. The next observe() issues one that outranks it.
    if (host.sequence > own_.sequence || (host.sequence == own_.sequence && host != own_)) {
      own_.sequence = host.sequence;
      issued_ = now - refresh_interval;
    }
    return;
  }
  const Time issued = now - record.age();
  const auto old = held_.find(host.id);
  if (old == held_.end() && held_.size() + 1 >= most_hosts) return;
  if (old != held_.end() && host.sequence <= old->second.host.sequence) {
    Held& held = old->second;
    if (host.sequence == held.host.sequence) held.issued = std::max(held.issued, issued);
    return;
  }
  const bool is_news = old == held_.end() || !says_the_same(host, old->second.host) ||
                       now - old->second.issued >= record_lifetime;
  held_[host.id] = {host, issued, now};
  if (is_news) ++revision_;
}

void Exchange::follow_neighbours(Time now) {
  std::erase_if(neighbours_, [&](const auto& entry) {
    const PortRecord* port = own_port(entry.first);
    return port == nullptr || !port->linked || port->far->guid != entry.second.port;
  });
  for (const PortRecord& port : own_.ports) {
    if (!port.linked) continue;
    Neighbour& neighbour = neighbours_[port.near.guid];
    if (neighbour.port == Guid{}) neighbour = {.port = port.far->guid, .own_start = ++last_start_};
    if (std::exchange(neighbour.sm, port.far->sm) == port.far->sm) continue;
    // An SM has come, gone or changed its role, so it is time to ask again.
    neighbour.next_message = now;
    neighbour.failures = std::min(neighbour.failures, 1U);
  }
}

void Exchange::tidy(Time now) {
  if (tidied_revision_ == revision_ && now < next_tidy_) return;
  next_tidy_ = now + time_to_be_claimed;
  tidied_revision_ = revision_;
  const Records all = records(now);
  const Survey survey{all.records};
  std::erase_if(held_, [&](const auto& entry) {
    const auto counts = [&](const AgedRecord& one) {
      return one.host.id == entry.first && survey.counts(one);
    };
    return now - entry.second.received >= time_to_be_claimed &&
           std::ranges::none_of(all.records, counts);
  });
  if (all.records.empty()) return;
  if (held_.size() + 1 != all.records.size()) ++revision_;
  for (auto& [port, neighbour] : neighbours_) {
    std::erase_if(neighbour.has, [&](const auto& entry) {
      return entry.first != own_.id && !held_.contains(entry.first);
    });
  }

  HostRecord next = own_;
  next.ports.clear();
  for (const PortRecord& port : all.records.front().host.ports) {
    next.ports.push_back(without_stale_memory(port, survey));
  }
  std::erase_if(next.forgotten, [&](const Forgotten& request) {
    return std::ranges::none_of(all.records, [&](const AgedRecord& one) {
      const auto port = std::ranges::find(one.host.ports, request.port, guid_of);
      return port != one.host.ports.end() && port->stamp == request.stamp;
    });
  });
  issue(std::move(next), now);
}

// Empty if there is nothing to say yet.
std::string Exchange::body_for(Neighbour& neighbour, Time now) const {
  Records news{.started = neighbour.own_start};
  Versions sent;
  std::size_t bytes = 100;  // for what surrounds the records
  const auto offer = [&](const HostRecord& host, Time issued) {
    const auto has = neighbour.has.find(host.id);
    const Version version{host.sequence, now - issued < record_lifetime};
    if (has != neighbour.has.end() && has->second >= version) return;
    const AgedRecord record{host, milliseconds_of(now - issued)};
    bytes += to_json({.records = {record}}).on_one_line().size();
    if (bytes > max_message_bytes && !sent.empty()) return;
    news.records.push_back(record);
    sent[host.id] = version;
  };
  // A port that has not answered is sent nothing but an empty message.
  if (neighbour.failures < 2) {
    offer(own_, issued_);
    for (const auto& [id, held] : held_) offer(held.host, held.issued);
  }
  if (sent.empty() && now < neighbour.next_message) return {};
  neighbour.in_flight = std::move(sent);
  return to_json(news).on_one_line();
}

std::vector<Exchange::Message> Exchange::take_due(Time now) {
  std::vector<Message> messages;
  for (auto& [guid, neighbour] : neighbours_) {
    const PortRecord& port = *own_port(guid);
    const bool may_answer = port.far->sm || port.contact == Contact::answers;
    if (!may_answer || port.near.state != PortState::active || neighbour.in_flight) continue;
    if (neighbour.failures > 0 && now < neighbour.next_message) continue;
    std::string body = body_for(neighbour, now);
    if (!body.empty()) messages.push_back({guid, neighbour.port, std::move(body)});
  }
  return messages;
}

void Exchange::on_sent(const Message& message, Contact result, Time now) {
  const auto found = neighbours_.find(message.from);
  if (found == neighbours_.end() || found->second.port != message.to) return;
  Neighbour& neighbour = found->second;
  const Versions sent = std::exchange(neighbour.in_flight, std::nullopt).value_or(Versions{});
  if (result == Contact::answers) {
    for (const auto& [id, version] : sent) {
      neighbour.has[id] = std::max(neighbour.has[id], version);
    }
    neighbour.failures = 0;
    neighbour.next_message = now + hello_interval;
    return set_contact(message.from, result, now);
  }
  neighbour.next_message = now + first_retry * (1U << neighbour.failures);
  // One failure may be a change of master, so it takes two in a row.
  if (neighbour.failures > 0) set_contact(message.from, result, now);
  neighbour.failures = std::min(neighbour.failures + 1, most_doublings);
}

void Exchange::on_message(Guid port, Guid from, std::string_view body, Time now) {
  const auto found = neighbours_.find(port);
  if (found == neighbours_.end() || found->second.port != from) return;
  const std::optional<Records> message = decode_records(body);
  if (!message) return;
  Neighbour& neighbour = found->second;
  // It has restarted or only now seen the link, and has none of what it was sent before.
  if (std::exchange(neighbour.far_start, message->started) != message->started) {
    neighbour.has.clear();
    if (neighbour.in_flight) neighbour.in_flight->clear();
  }
  neighbour.failures = 0;
  for (const AgedRecord& record : message->records) {
    take(record, now);
    const Guid id = record.host.id;
    if (id != own_.id && !held_.contains(id)) continue;
    neighbour.has[id] = {record.host.sequence, record.age() < record_lifetime};
  }
  set_contact(port, Contact::answers, now);
}

void Exchange::set_contact(Guid port, Contact contact, Time now) {
  if (own_port(port)->contact == contact) return;
  HostRecord next = own_;
  PortRecord& changed = *std::ranges::find(next.ports, port, guid_of);
  changed.contact = contact;
  if (contact == Contact::answers) {
    changed.had_weftd = true;
    ++changed.stamp;
  }
  issue(std::move(next), now);
}

bool Exchange::forget(std::span<const Guid> ports, Time now) {
  HostRecord next = own_;
  for (const AgedRecord& record : records(now).records) {
    for (const PortRecord& port : record.host.ports) {
      const Forgotten request{port.near.guid, port.stamp};
      if (std::ranges::count(ports, request.port) > 0 &&
          std::ranges::count(next.forgotten, request) == 0) {
        next.forgotten.push_back(request);
      }
    }
  }
  if (next.forgotten.size() > most_forgotten) return false;
  issue(std::move(next), now);
  tidy(now);
  return true;
}

}  // namespace weft::cluster
