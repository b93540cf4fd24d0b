// Serves ServiceRecord: the services that ports register, for as long as their leases run.
#pragma once

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "base/executor.hpp"
#include "sm/sa/alias_guids.hpp"
#include "sm/sa/registrations.hpp"

namespace weft::sa {

class ServiceRecords {
 public:
  ServiceRecords(const Executor& executor, const AliasGuids& aliases,
                 std::function<void(Guid port)> changed)
      : executor_{executor}, aliases_{aliases}, changed_{std::move(changed)} {}

  Answer set(const Request& request);
  Answer remove(const Request& request);
  [[nodiscard]] Answer find(const Request& request) const;

  // Removes all the port's services, or only those of one of its GUIDs.
  void forget(Guid port, std::optional<Guid> name = {});
  [[nodiscard]] std::size_t count() const;

  // A service that has a ServiceKey is left out, as no key is sent to another SM.
  [[nodiscard]] std::vector<SharedService> shared_of(Guid port) const;
  void restore(const SubnetView& subnet, Guid port, const SharedService& shared);

 private:
  struct Key {
    Guid owner{};
    std::uint64_t id{};
    Gid gid;
    PKey partition{};

    auto operator<=>(const Key&) const = default;
  };

  // An entry whose lease has run out is skipped, and removed when its port next registers one.
  struct Entry {
    Record record;
    Time expires;
  };

  [[nodiscard]] std::variant<Key, SaStatus> key_of(const Request& request) const;
  // Returns how many of the port's are left.
  std::size_t remove_if(Guid port, const std::function<bool(const Key&, const Entry&)>& test);

  const Executor& executor_;
  const AliasGuids& aliases_;
  std::function<void(Guid port)> changed_;
  std::map<Key, Entry> services_;
};

}  // namespace weft::sa
