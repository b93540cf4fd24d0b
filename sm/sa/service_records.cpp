#include "sm/sa/service_records.hpp"

#include <algorithm>

namespace weft::sa {
namespace {

namespace service = mad::service_record;

constexpr std::uint32_t endless_lease = 0xFFFF'FFFF;

// Delete names a service by its record, whatever the mask says, so the mask is ignored here.
PKey pkey_of_service(const Record& record) {
  const auto key = record.get<PKey>(service::pkey);
  return is_valid(key) ? key : as_full_member(default_partition);
}

Record as_shown_to(const Request& request, Record record) {
  if (!request.trusted) record.copy_in(service::key, std::array<std::uint8_t, 16>{});
  return record;
}

}  // namespace

// A service belongs to the port of its GID. That of a multicast group belongs to whoever set it.
// The prefix is ignored, since osmtest sends it with its bytes reversed.
std::variant<ServiceRecords::Key, SaStatus> ServiceRecords::key_of(const Request& request) const {
  const SubnetView& subnet = request.subnet;
  const auto gid = request.query.get<Gid>(service::gid);
  const PortId owner =
      gid.is_multicast() ? request.caller : aliases_.resolve(subnet, Guid{gid.interface_id}).port;
  if (owner == no_port || !(request.trusted || request.sees(owner))) return SaStatus::invalid;
  if (!request.may_change(owner)) return SaStatus::denied;
  const PKey key = pkey_of_service(request.query);
  if (request.method == Method::set && !subnet.is_member(owner, key)) return SaStatus::invalid;
  return Key{.owner = subnet.fabric()[owner].guid,
             .id = request.query.get(service::id),
             .gid = gid.is_multicast() ? gid : Gid{0, gid.interface_id},
             .partition = partition_of(key)};
}

Answer ServiceRecords::set(const Request& request) {
  if (!request.query.has_all(mask_of(service::id, service::gid))) return SaStatus::invalid;
  const auto named = key_of(request);
  if (const auto* status = std::get_if<SaStatus>(&named)) return *status;
  const Key& key = std::get<Key>(named);

  const Time now = executor_.now();
  const std::size_t registered =
      remove_if(key.owner, [&](const Key&, const Entry& entry) { return entry.expires <= now; });
  if (!services_.contains(key) && registered >= request.subnet.config().sa.services_per_port) {
    return SaStatus::no_resources;
  }
  Record record = request.query;
  record.set(service::pkey, pkey_of_service(record));
  if (!record.has(service::lease)) record.set(service::lease, endless_lease);
  const auto lease = record.get<std::uint32_t>(service::lease);
  services_.insert_or_assign(
      key, Entry{record, lease == endless_lease ? Time::max() : now + std::chrono::seconds{lease}});
  changed_(key.owner);
  return as_shown_to(request, record);
}

Answer ServiceRecords::remove(const Request& request) {
  const auto named = key_of(request);
  if (const auto* status = std::get_if<SaStatus>(&named)) {
    return *status == SaStatus::denied ? *status : SaStatus::no_records;
  }
  const auto removed = services_.extract(std::get<Key>(named));
  if (!removed || removed.mapped().expires <= executor_.now()) return SaStatus::no_records;
  changed_(removed.key().owner);
  return as_shown_to(request, removed.mapped().record);
}

// A caller may look for a ServiceKey that it knows, but is not told one.
Answer ServiceRecords::find(const Request& request) const {
  return search_entries(services_, [&, this](const Key& key, const Entry& entry, Results& results) {
    const SubnetView& subnet = request.subnet;
    if (entry.expires > executor_.now() && results.wants(entry.record) &&
        subnet.is_member(request.caller, key.partition) &&
        request.sees(subnet.port_of(key.owner))) {
      results.add(as_shown_to(request, entry.record));
    }
  });
}

void ServiceRecords::forget(Guid port, std::optional<Guid> name) {
  remove_if(port,
            [&](const Key& key, const Entry&) { return !name || key.gid == Gid{0, raw(*name)}; });
}

std::size_t ServiceRecords::count() const {
  return std::ranges::count_if(
      services_, [&](const auto& entry) { return entry.second.expires > executor_.now(); });
}

std::vector<SharedService> ServiceRecords::shared_of(Guid port) const {
  std::vector<SharedService> shared;
  for (auto at = services_.lower_bound({.owner = port});
       at != services_.end() && at->first.owner == port; ++at) {
    const Entry& entry = at->second;
    const bool has_key = std::ranges::any_of(entry.record.bytes_of(service::key),
                                             [](std::uint8_t byte) { return byte != 0; });
    if (!has_key && entry.expires > executor_.now())
      shared.push_back({entry.record, entry.expires});
  }
  return shared;
}

void ServiceRecords::restore(const SubnetView& subnet, Guid port, const SharedService& shared) {
  const auto gid = shared.record.get<Gid>(service::gid);
  const PKey key = pkey_of_service(shared.record);
  const PortId owner = subnet.port_of(port);
  if (owner == no_port || !subnet.is_member(owner, key)) return;
  if (!gid.is_multicast() && aliases_.resolve(subnet, Guid{gid.interface_id}).port != owner) return;
  const std::size_t registered = remove_if(port, [](const Key&, const Entry&) { return false; });
  if (registered >= subnet.config().sa.services_per_port) return;
  services_.insert_or_assign(Key{.owner = port,
                                 .id = shared.record.get(service::id),
                                 .gid = gid.is_multicast() ? gid : Gid{0, gid.interface_id},
                                 .partition = partition_of(key)},
                             Entry{shared.record, shared.expires});
}

std::size_t ServiceRecords::remove_if(Guid port,
                                      const std::function<bool(const Key&, const Entry&)>& test) {
  std::size_t left = 0;
  auto entry = services_.lower_bound({.owner = port});
  while (entry != services_.end() && entry->first.owner == port) {
    if (test(entry->first, entry->second)) {
      entry = services_.erase(entry);
      changed_(port);
    } else {
      ++entry;
      ++left;
    }
  }
  return left;
}

}  // namespace weft::sa
