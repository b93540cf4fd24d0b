// The master's side of the SMs' requests to put an edit in force. It knows what each SM's file has,
// and has each request decided once.
#pragma once

#include "sm/manager/policy_keeper.hpp"
#include "sm/manager/state_exchange.hpp"

namespace weft::sm {

class PolicyArbiter {
 public:
  PolicyArbiter(SmContext& context, const ElectionDriver& election, const StateExchange& exchange,
                PolicyKeeper& policy)
      : context_{context}, election_{election}, exchange_{exchange}, policy_{policy} {}

  // These return the sections that have taken effect.
  PolicySections decide_own_request();
  PolicySections decide_others_requests();

  // This SM's comes first.
  [[nodiscard]] std::vector<KnownFile> known_files() const;
  // It has started or reloaded with edits that have yet to be decided.
  [[nodiscard]] bool has_open_request(Guid port, const SmSummary& summary) const;

 private:
  [[nodiscard]] std::optional<PolicySections> agreed_sections() const;

  SmContext& context_;
  const ElectionDriver& election_;
  const StateExchange& exchange_;
  PolicyKeeper& policy_;
  std::map<Guid, std::uint64_t> decided_;  // each SM's last request
};

}  // namespace weft::sm
