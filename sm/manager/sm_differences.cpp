#include "sm/manager/sm_differences.hpp"

#include <algorithm>

#include "config/keys.hpp"

namespace weft::sm {
namespace {

bool matters_for_takeover(const config::Key& key) {
  constexpr auto tables = std::to_array<std::string_view>(
      {"subnet.", "links.", "routing.", "sa.", "keys.", "monitoring.", "election.allowed_masters"});
  // The policy is compared apart, and the others change nothing that a host would notice.
  constexpr auto left_out = std::to_array<std::string_view>(
      {"subnet.prefix", "subnet.lmc", "subnet.sweep_interval", "subnet.reassign_lids"});
  return key.kind == config::Key::Kind::plain && std::ranges::count(left_out, key.name) == 0 &&
         std::ranges::any_of(tables, [&](auto table) { return key.name.starts_with(table); });
}

std::string digest_text(std::string_view value) {
  return fmt::format("(a value with the digest {:x})", digest_of(value));
}

Problem about_sm(Problem sm, Code code, std::string fault, std::string cure) {
  sm.code = code;
  sm.fault = std::move(fault);
  sm.cure = std::move(cure);
  return sm;
}

std::vector<DescribedSetting> takeover_settings(const config::Config& config) {
  constexpr std::size_t longest_value = 100;
  std::vector<DescribedSetting> settings;
  for (const config::Key& key : config::all_keys()) {
    const auto value = matters_for_takeover(key) ? key.show(config) : std::nullopt;
    if (!value) continue;
    settings.push_back({key.name, value->size() > longest_value ? digest_text(*value) : *value});
  }
  // The keys themselves are compared by the channel, which rests on them.
  settings.push_back({"keys.sa_key", config.keys.sa_key > 1 ? "a key of its own" : "the default"});
  if (config.routing.engine == config::Engine::file) {
    settings.push_back({"routing.tables_file", digest_text(config.routing.tables_text)});
  }
  if (!config.access.configured) {  // else the names are a part of the policy
    std::string names;
    for (const auto& [guid, name] : config.subnet.node_names) names += to_string(guid) + name;
    settings.push_back({"subnet.node_name_map", names.empty() ? "none" : digest_text(names)});
  }
  return settings;
}

// `sm` has the place and the ports of the SM that is described.
void add_policy_differences(const SmContext& context, const Problem& sm,
                            const std::vector<DescribedSection>& policy,
                            std::vector<Problem>& differences) {
  for (const config::PolicySection section : config::policy_sections) {
    const DescribedSection& its = policy.at(raw(section));
    const SectionInForce& current = in_force(context.stored(), section);
    if (!current.source || its.digest == current.digest) continue;
    const std::string_view name = config::section_name(section);
    const bool is_partitions = section == config::PolicySection::partitions;
    std::string fault;
    if (section < config::PolicySection::partitions) {
      fault = fmt::format("has {} = {} in its config, but {} is in force", name, its.detail,
                          config::section_value(section, *current.source));
    } else {
      fault = fmt::format("has other {} in its config than those in force",
                          is_partitions ? name : "QoS settings");
      if (!its.detail.empty()) fault += fmt::format(" (with its config, {})", its.detail);
    }
    std::string cure = "Give every SM the same config, and run `weft reload` on each. ";
    if (!is_shared(*context.config(), section)) {
      cure += "Without keys.secret the SMs do not share these, so a takeover may change them.";
    } else {
      cure += its.is_pending ? "Until then a takeover keeps the policy in force, which "
                               "`weft policy` prints."
                             : "Its config is out of date: `weft policy` prints the policy in "
                               "force, and `weft reload --force` on its host would replace that.";
    }
    differences.push_back(about_sm(sm, is_partitions ? Code{"partitions-differ"} : "policy-differs",
                                   std::move(fault), std::move(cure)));
  }
}

void add_setting_differences(const Problem& sm, const std::vector<DescribedSetting>& its,
                             const std::vector<DescribedSetting>& masters,
                             std::vector<Problem>& differences) {
  for (const DescribedSetting& master : masters) {
    const auto other = std::ranges::find(its, master.key, &DescribedSetting::key);
    if (other == its.end() || other->value == master.value) continue;
    differences.push_back(about_sm(
        sm, "setting-differs",
        fmt::format("has {} = {}, but the master has {}", master.key, other->value, master.value),
        "A takeover would apply it. Give every SM the same value, and run `weft reload` on each."));
  }
}

Problem secret_difference(const SmContext& context, const RemoteSm& sm) {
  const bool has_secret = context.peers.trust() == Trust::secret;
  return sm.problem(
      "secret-differs",
      fmt::format("shares no state with {}, because {}", context.local_name(),
                  has_secret ? "it has no secret, another secret or other keys"
                             : "it has other keys, or a secret that the latter lacks"),
      "A takeover would lose drains and edits. Give every SM the same keys.secret, keys.m_key, "
      "keys.sm_key and keys.sa_key, and run `weft reload` on each.");
}

// An earlier release has no stamp, and is not expected to answer.
bool is_out_of_reach(const RemoteSm& sm, const StateExchange::Peer& peer) {
  constexpr unsigned failures_to_report = 3;
  return sm.stamp && peer.failure == PeerFailure::silent && peer.failures >= failures_to_report;
}

Problem out_of_reach(const SmContext& context, const RemoteSm& sm) {
  return sm.problem(
      "state-not-shared",
      fmt::format("shares no state with {}, because it answers polls but not packets to its LID",
                  context.local_name()),
      "A takeover would lose drains and edits. Check the path between the two with `weft trace`.");
}

Problem unshared_edits(const RemoteSm& sm) {
  return sm.problem("partitions-differ",
                    "is not given the edits of `weft partitions`, as there are keys but no secret",
                    "A takeover would lose them. Give every SM the same keys.secret, and run "
                    "`weft reload` on each.");
}

Problem no_secret(const SmContext& context) {
  return at_local_port(
      *context.fabric(),
      {"no-secret", "",
       "has keys but no secret, so the SMs do not share partitions, QoS or aliases",
       "Give every SM the same keys.secret, and run `weft reload` on each."});
}

std::vector<Problem> differences_from_fabric(const SmContext& context) {
  const Fabric& fabric = *context.fabric();
  // A switch's own port mostly has LMC 0, whatever the subnet's is.
  std::optional<PortId> witness;
  for (const PortId port : fabric.end_ports()) {
    if (fabric.node_of(port).is_switch() || fabric[port].info.state != PortState::active) continue;
    if (!witness || port == fabric.origin()) witness = port;
  }
  if (!witness) return {};
  config::Config found;
  found.subnet.lmc = fabric[*witness].info.settings.lids.lmc;
  found.subnet.prefix.value = fabric[*witness].info.settings.prefix;
  const config::Config& own = *context.config();
  if (own.subnet.prefix.automatic && found.subnet.prefix.value >> 48 == 0xFEC0) {
    found.subnet.prefix = own.subnet.prefix;  // such a prefix is kept
  }
  std::vector<Problem> differences;
  for (const auto section : {config::PolicySection::prefix, config::PolicySection::lmc}) {
    const std::string ours = config::section_value(section, own);
    const std::string masters = config::section_value(section, found);
    if (ours == masters) continue;
    differences.push_back(at_local_port(
        fabric, {"policy-differs", "",
                 fmt::format("has {} = {}, but the master has given the ports {}",
                             config::section_name(section), ours, masters),
                 "A takeover would change the hosts' addresses. Give every SM the same value, and "
                 "run `weft reload`."}));
  }
  return differences;
}

}  // namespace

DifferenceFinder::DifferenceFinder(SmContext& context, const ElectionDriver& election,
                                   const StateExchange& exchange, const PolicyKeeper& policy,
                                   const PolicyArbiter& arbiter)
    : context_{context},
      election_{election},
      exchange_{exchange},
      policy_{policy},
      arbiter_{arbiter},
      settings_{takeover_settings(*context.file_config())} {}

void DifferenceFinder::on_reload() { settings_ = takeover_settings(*context_.file_config()); }

std::vector<Problem> DifferenceFinder::find(Role role) const {
  std::vector<Problem> found;
  if (role == Role::none) return found;
  const bool is_master = role == Role::master;
  if (role == Role::beside_other_sm) found = differences_from_fabric(context_);
  if (is_master) {
    add_policy_differences(context_, at_local_port(*context_.fabric(), {}), policy_.describe(),
                           found);
  }
  for (const auto& [port, peer] : exchange_.peers()) {
    const RemoteSm* sm = find_sm(election_.remote_sms().all(), port);
    if (sm == nullptr || sm->contact != RemoteSm::Contact::answers) continue;
    if (!is_master && sm != election_.leader()) continue;
    if (peer.failure == PeerFailure::untrusted) found.push_back(secret_difference(context_, *sm));
    if (is_out_of_reach(*sm, peer)) found.push_back(out_of_reach(context_, *sm));
    if (!is_master || !peer.summary) continue;
    if (context_.peers.trust() == Trust::keys &&
        context_.stored().partition_edits != config::PartitionEdits{}) {
      found.push_back(unshared_edits(*sm));
    }
    const Problem place = sm->problem({}, "");
    if (peer.failure || !arbiter_.has_open_request(port, *peer.summary)) {
      add_policy_differences(context_, place, peer.summary->policy, found);
    }
    add_setting_differences(place, peer.summary->settings, settings_, found);
  }
  return found;
}

void DifferenceFinder::report(Role role) {
  const auto is_settling = [](const auto& it) {
    return it.second.summary && it.second.summary->request;
  };
  const bool is_master = role == Role::master;
  // The words of a difference are final only when the SM has the policy in force.
  if (role == Role::none || (is_master && std::ranges::any_of(exchange_.peers(), is_settling)))
    return;
  context_.report_new(reported_, find(role));
  const bool lacks_secret =
      is_master && context_.peers.trust() == Trust::keys && arbiter_.known_files().size() > 1;
  if (lacks_secret && !std::exchange(has_warned_of_secret_, true)) {
    context_.report(Severity::warning, no_secret(context_));
  }
}

}  // namespace weft::sm
