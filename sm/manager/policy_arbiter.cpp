#include "sm/manager/policy_arbiter.hpp"

#include <algorithm>

namespace weft::sm {

std::vector<KnownFile> PolicyArbiter::known_files() const {
  const auto& own = context_.file().digests;
  std::vector<KnownFile> files{{context_.discovery.local_guid(), {own.begin(), own.end()}}};
  for (const auto& [port, sm] : election_.remote_sms().all()) {
    const StateExchange::Peer* peer = exchange_.find(port);
    if (peer == nullptr || !peer->summary || sm.contact != RemoteSm::Contact::answers) continue;
    KnownFile& file = files.emplace_back(KnownFile{port});
    for (const DescribedSection& it : peer->summary->policy) file.digests.push_back(it.digest);
    if (decided_.contains(port)) file.last_request = decided_.at(port);
  }
  return files;
}

// Nothing while an SM has yet to say what its file has.
std::optional<PolicySections> PolicyArbiter::agreed_sections() const {
  for (const auto& [port, sm] : election_.remote_sms().all()) {
    const StateExchange::Peer* peer = exchange_.find(port);
    if (exchange_.can_call(sm) && (peer == nullptr || (!peer->summary && !peer->failure)))
      return {};
  }
  const std::vector<KnownFile> files = known_files();
  PolicySections agreed;
  for (std::size_t i = 0; i < agreed.size(); ++i) {
    agreed[i] = files.size() > 1 && std::ranges::all_of(files, [&](const KnownFile& file) {
                  return file.digests[i] == files.front().digests[i];
                });
  }
  return agreed;
}

PolicySections PolicyArbiter::decide_own_request() {
  if (!policy_.request()) return {};
  const PolicySections changed = policy_.decide(
      *policy_.request(), {context_.local_name(), true, agreed_sections().value_or(0)});
  policy_.conclude();
  return changed;
}

PolicySections PolicyArbiter::decide_others_requests() {
  PolicySections changed;
  for (const auto& [port, peer] : exchange_.peers()) {
    const RemoteSm* sm = find_sm(election_.remote_sms().all(), port);
    if (sm == nullptr || !exchange_.has_all_of(peer) || !peer.summary->request) continue;
    const PolicyRequest& request = *peer.summary->request;
    const auto agreed = agreed_sections();
    if (!agreed || std::exchange(decided_[port], request.id) == request.id) continue;
    changed |=
        policy_.decide(request, {sm->name, sm->info.priority > election_.info().priority, *agreed});
  }
  return changed;
}

bool PolicyArbiter::has_open_request(Guid port, const SmSummary& summary) const {
  const auto& request = summary.request;
  return request && !request->edits.empty() &&
         !(decided_.contains(port) && decided_.at(port) == request->id);
}

}  // namespace weft::sm
