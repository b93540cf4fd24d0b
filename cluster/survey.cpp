#include "cluster/survey.hpp"

#include <algorithm>
#include <tuple>

namespace weft::cluster {
namespace {

bool is_among(const std::vector<const AgedRecord*>& records, const AgedRecord* record) {
  return std::ranges::find(records, record) != records.end();
}

}  // namespace

Survey::Survey(std::span<const AgedRecord> records) {
  find_owners(records);
  for (const AgedRecord& record : records) {
    if (record.local) current_.push_back(&record);
  }
  for (std::size_t next = 0; next < current_.size(); ++next) {
    const HostRecord& host = current_[next]->host;
    forgotten_.insert(forgotten_.end(), host.forgotten.begin(), host.forgotten.end());
    for (const PortRecord& port : host.ports) {
      if (!port.linked) continue;
      links_[port.near.guid] = port.far->guid;
      links_[port.far->guid] = port.near.guid;
      const AgedRecord* far = port.contact == Contact::answers ? far_record(port) : nullptr;
      if (far != nullptr && far->age() < record_lifetime && !is_among(current_, far)) {
        current_.push_back(far);
      }
    }
  }

  std::vector<const AgedRecord*> reached = current_;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const PortRecord& port : reached[next]->host.ports) {
      if (!port.had_weftd || is_forgotten(port) || !has_cable(port)) continue;
      const AgedRecord* far = far_record(port);
      if (far == nullptr || is_among(reached, far)) continue;
      reached.push_back(far);
      remembered_.push_back(far);
    }
  }
  for (auto* list : {&current_, &remembered_}) {
    std::ranges::sort(*list, {}, [](const AgedRecord* one) { return one->host.id; });
  }
}

// A host's id changes with its adapters, so a record gives way to a younger one of the same port.
void Survey::find_owners(std::span<const AgedRecord> records) {
  std::vector<const AgedRecord*> youngest_first;
  for (const AgedRecord& record : records) youngest_first.push_back(&record);
  std::ranges::sort(youngest_first, {}, [](const AgedRecord* one) {
    return std::tuple{!one->local, one->age_ms, one->host.id};
  });
  const auto is_owned = [&](const PortRecord& port) { return owners_.contains(port.near.guid); };
  for (const AgedRecord* record : youngest_first) {
    if (std::ranges::any_of(record->host.ports, is_owned)) continue;
    for (const PortRecord& port : record->host.ports) owners_[port.near.guid] = {record, &port};
  }
}

const AgedRecord* Survey::far_record(const PortRecord& port) const {
  const auto found = owners_.find(port.far->guid);
  return found == owners_.end() ? nullptr : found->second.record;
}

bool Survey::counts(const AgedRecord& record) const {
  return is_among(current_, &record) || is_among(remembered_, &record);
}

const PortRecord* Survey::current_port(Guid port) const {
  const auto found = owners_.find(port);
  const bool is_current = found != owners_.end() && is_among(current_, found->second.record);
  return is_current ? found->second.port : nullptr;
}

bool Survey::is_forgotten(const PortRecord& port) const {
  return std::ranges::count(forgotten_, Forgotten{port.near.guid, port.stamp}) > 0;
}

bool Survey::has_cable(const PortRecord& port) const {
  if (!port.far) return false;
  const bool is_current = current_port(port.near.guid) == &port;
  if (is_current && port.linked) return true;
  if (is_forgotten(port)) return false;
  const auto leads_elsewhere = [&](Guid from, Guid to) {
    const auto link = links_.find(from);
    return link != links_.end() && link->second != to;
  };
  if (leads_elsewhere(port.near.guid, port.far->guid)) return false;
  if (leads_elsewhere(port.far->guid, port.near.guid)) return false;
  const PortRecord* other = current_port(port.far->guid);
  if (other == nullptr) return true;
  if (other->retired || other->switched || (!other->linked && is_forgotten(*other))) return false;
  return is_current || (other->far && other->far->guid == port.near.guid);
}

}  // namespace weft::cluster
