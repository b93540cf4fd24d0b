// MCMemberRecord: joining, leaving, and asking who is in a group.
#pragma once

#include "sm/sa/alias_guids.hpp"
#include "sm/sa/groups.hpp"
#include "sm/sa/refusals.hpp"

namespace weft::sa {

class Joins {
 public:
  Joins(Groups& groups, const AliasGuids& aliases, Refusals& refusals, Load& load)
      : groups_{groups}, aliases_{aliases}, refusals_{refusals}, load_{load} {}

  Answer join(const Request& request);
  Answer leave(const Request& request);
  [[nodiscard]] Answer find(const Request& request) const;

 private:
  // Without a code, it is too ordinary to explain.
  struct Refusal {
    SaStatus status = SaStatus::invalid;
    std::string code, reason, cure;
  };

  static std::optional<Refusal> vet_caller(const Request& request, Endpoint joiner);
  // The terms of the group that the request would make.
  std::variant<GroupTerms, Refusal> propose(const Request& request, Endpoint joiner);
  static std::optional<Refusal> vet_terms(const Request& request, Endpoint joiner,
                                          const GroupTerms& terms);
  Answer admit(const Request& request, Endpoint joiner, const GroupTerms& terms);
  SaStatus refuse(const Request& request, const Refusal& refusal);
  Gid invent_mgid(const Request& request);

  Groups& groups_;
  const AliasGuids& aliases_;
  Refusals& refusals_;
  Load& load_;
  std::uint32_t invented_{};
};

}  // namespace weft::sa
