#include "sm/manager/remote_sms.hpp"

#include <algorithm>
#include <utility>

#include "fabric/names.hpp"
#include "fabric/same_host.hpp"
#include "mad/attributes.hpp"
#include "mad/port_info.hpp"
#include "sm/manager/sm_context.hpp"

namespace weft::sm {
namespace {

using Contact = RemoteSm::Contact;

constexpr unsigned count_bits = 20;
constexpr std::uint32_t weft_mark = 0x57E;

}  // namespace

bool outranks(const SmInfo& a, const SmInfo& b) {
  return a.priority != b.priority ? a.priority > b.priority : a.port < b.port;
}

bool accepts_sm_key(std::uint64_t own, std::uint64_t shown) {
  return own == 0 || shown == own || (shown == 0 && own == config::Keys{}.sm_key);
}

std::uint32_t activity_count(Duration uptime) {
  return weft_mark << count_bits | static_cast<std::uint32_t>(uptime / 250ms) % (1U << count_bits);
}

bool RemoteSm::is_weft() const { return info.activity >> count_bits == weft_mark; }

const RemoteSm* find_sm(const RemoteSmMap& sms, Guid port) {
  const auto found = sms.find(port);
  return found == sms.end() ? nullptr : &found->second;
}

const RemoteSm* best_sm(const RemoteSmMap& sms, SmState state) {
  const RemoteSm* best = nullptr;
  for (const auto& [port, sm] : sms) {
    if (sm.says(state) && (best == nullptr || outranks(sm.info, best->info))) best = &sm;
  }
  return best;
}

bool is_allowed_master(const config::Config& config, Guid port) {
  const auto& allowed = config.election.allowed_masters;
  return allowed.empty() || std::ranges::find(allowed, port) != allowed.end();
}

std::optional<Problem> why_ignored(const config::Config& config, const SmInfo& info) {
  if (!accepts_sm_key(config.keys.sm_key, info.key)) {
    if (info.key == 0) {
      return Problem{"sm-key-differs", "",
                     "runs a subnet manager that shows SM_Key 0, so it is ignored",
                     "OpenSM before 3.3.21 always shows 0: upgrade it, stop it, or set keys.sm_key "
                     "to 0 here, which checks no key. Give a newer SM the same SM_Key and M_Key."};
    }
    return Problem{
        "sm-key-differs", "", "runs a subnet manager with another SM_Key, so it is ignored",
        "Give every SM the same key, or stop that one: two masters undo each other's work."};
  }
  if (is_allowed_master(config, info.port)) return std::nullopt;
  return Problem{"sm-not-allowed", "", "runs a subnet manager that may not be master",
                 fmt::format("Stop it, or add {} to election.allowed_masters.", info.port)};
}

// Another kind of SM is never sent Weft's own packets.
static std::variant<Lid, PeerFailure> locate(const RemoteSmMap& sms, Guid port) {
  const RemoteSm* sm = find_sm(sms, port);
  if (sm == nullptr || sm->contact == RemoteSm::Contact::gone) return PeerFailure::unsupported;
  if (!sm->has_answered) return PeerFailure::silent;
  if (!sm->is_weft()) return PeerFailure::unsupported;
  if (sm->why_ignored) return PeerFailure::untrusted;
  if (sm->lid == no_lid) return PeerFailure::silent;
  return sm->lid;
}

const RemoteSm* best_successor(const RemoteSmMap& sms) {
  const RemoteSm* best = nullptr;
  for (const auto& [guid, sm] : sms) {
    if (sm.is_on_this_host || !sm.says(SmState::standby)) continue;
    if (best == nullptr || outranks(sm.info, best->info)) best = &sm;
  }
  return best != nullptr ? best : best_sm(sms, SmState::standby);
}

RemoteSms::RemoteSms(SmContext& context, Task on_change, OnStamp on_stamp)
    : context_{context},
      on_change_{std::move(on_change)},
      on_stamp_{std::move(on_stamp)},
      batch_{context.window, mad::Priority::urgent},
      doubt_timeout_{context.executor} {
  const auto own_port = [&context] {
    return context.local_port() != nullptr ? context.local_port()->guid : Guid{};
  };
  const auto sl = [&context]() -> std::uint8_t {
    return context.local_port() != nullptr ? context.local_port()->info.settings.sm_sl : 0;
  };
  context.peers.set_directory({own_port, [this](Guid port) { return locate(sms_, port); }, sl});
}

void RemoteSms::sync() {
  const Fabric& fabric = *context_.fabric();
  auto known = std::exchange(sms_, {});
  for (const PortId id : fabric.end_ports()) {
    const Port& port = fabric[id];
    if (id == fabric.origin() || !port.info.capabilities.has(Capability::is_sm)) continue;
    const auto agent = context_.discovery.agent(fabric.key(id));
    const bool is_known = sms_.insert(known.extract(port.guid)).inserted;
    if (!agent) continue;

    RemoteSm& sm = sms_[port.guid];
    sm.port = fabric.key(id);
    sm.lid = port.info.settings.lids.base;
    sm.name = name_of(fabric, id);
    sm.is_on_this_host = are_in_one_host(fabric.node_of(id), fabric.node_of(fabric.origin()));
    sm.agent = *agent;
    sm.port_info_modifier = mad::port_info_modifier(port.number, port.info.capabilities);
    if (!is_known) {
      // If it turns out silent, the only hint of its state is the local port's MasterSMLID.
      const bool is_our_sm =
          sm.lid != no_lid && context_.local_port()->info.settings.sm_lid == sm.lid;
      sm.info = {.port = port.guid, .state = is_our_sm ? SmState::master : SmState::not_active};
      sm.heard = context_.now();
    }
    sm.in_doubt |= sm.contact == Contact::gone;
    if (sm.in_doubt) poll(port.guid);
  }
}

mad::Request RemoteSms::poll_request(const RemoteSm& sm) const {
  mad::Request request = mad::smp_get(sm.agent, mad::Attribute::sm_info);
  request.passes_through = true;  // the port's SMA passes it on to a process
  if (sm.has_answered && !sm.is_weft()) return request;
  Block data = mad::encode_sm_info(
      {.port = context_.local_port() != nullptr ? context_.local_port()->guid : Guid{}});
  view::put_stamp(data, context_.view_stamp);
  std::ranges::copy(data, request.mad.begin() + IB_SMP_DATA_OFFS);
  return request;
}

void RemoteSms::poll(Guid port) {
  const auto found = sms_.find(port);
  if (found == sms_.end() || std::exchange(found->second.is_being_polled, true)) return;
  batch_.ask(poll_request(found->second), [this, port](const mad::Reply& reply) {
    if (!sms_.contains(port)) return;
    RemoteSm& sm = sms_[port];
    const SmInfo info = reply.ok() ? mad::decode_sm_info(mad::smp_data(reply.bytes)) : SmInfo{};
    if (info.port == port) {
      sm.stamp = view::stamp_in(mad::smp_data(reply.bytes));
      on_stamp_(port, sm.stamp);
      return on_answer(sm, info);
    }
    // When an SM dies, its kernel refuses SMInfo and clears IsSM. Both are surer signs than
    // silence.
    reply.status == mad::status::bad_attribute ? end_poll(sm, Contact::gone) : check_is_sm(sm);
  });
}

void RemoteSms::on_answer(RemoteSm& sm, const SmInfo& info) {
  auto why = why_ignored(*context_.config(), info);
  if (why) why = sm.problem(why->code, why->fault, why->cure);
  if (why && why != sm.why_ignored) {
    context_.report(Severity::warning, *why);
  } else if (sm.contact == Contact::not_polled) {
    const std::string text =
        fmt::format("runs a subnet manager with priority {} ({})", info.priority, info.state);
    context_.report(Severity::info, sm.problem("sm-found", text));
  }
  sm.why_ignored = why;
  sm.info = info;
  sm.has_answered = true;
  sm.heard = context_.now();
  end_poll(sm, Contact::answers);
}

void RemoteSms::check_is_sm(const RemoteSm& sm) {
  batch_.ask(mad::smp_get(sm.agent, mad::Attribute::port_info, sm.port_info_modifier),
             [this, port = sm.info.port](const mad::Reply& reply) {
               if (!sms_.contains(port)) return;
               if (!reply.ok()) return end_poll(sms_[port], Contact::unreachable);
               const PortInfo info = mad::decode_port_info(mad::smp_data(reply.bytes));
               end_poll(sms_[port],
                        info.capabilities.has(Capability::is_sm) ? Contact::silent : Contact::gone);
             });
}

void RemoteSms::end_poll(RemoteSm& sm, Contact contact) {
  if (contact == Contact::gone && sm.contact != contact && sm.contact != Contact::not_polled) {
    context_.report(Severity::warning, sm.problem("sm-gone", "no longer runs a subnet manager"));
  }
  sm.contact = contact;
  sm.is_being_polled = sm.in_doubt = false;
  on_change_();
}

void RemoteSms::poll_all() {
  for (const auto& [port, sm] : sms_) {
    if (sm.contact != Contact::gone) poll(port);
  }
}

// Answers that are on their way may be from before whatever raised the doubt.
void RemoteSms::doubt_all() {
  batch_.cancel();
  for (auto& [port, sm] : sms_) {
    sm.is_being_polled = false;
    sm.in_doubt = true;
    poll(port);
  }
  // An SM that was silent before answers at once if it has woken, so it gets no longer wait.
  doubt_timeout_.set(50ms, [this] {
    for (auto& [port, sm] : sms_) sm.in_doubt &= sm.contact <= Contact::answers;
    on_change_();
  });
}

void RemoteSms::assume(Guid port, SmState state) {
  const auto found = sms_.find(port);
  if (found == sms_.end()) return;
  found->second.info.state = state;
  found->second.heard = context_.now();
  doubt_all();
}

}  // namespace weft::sm
