// The part of a sweep that turns NodeInfo responses into cables, and tells a moved cable from a
// duplicate GUID.
#include "discovery/sweep.hpp"
#include "fabric/models.hpp"

namespace weft::discovery {
namespace {

PortKey far_port_of(const mad::NodeAnswer& answer) {
  return {answer.info.node_guid, answer.arrival};
}

bool is_switch(const mad::NodeAnswer& answer) { return answer.info.kind == NodeKind::switch_; }

PortKey far_end_port_of(const mad::NodeAnswer& answer) {
  return {answer.info.node_guid, is_switch(answer) ? management_port : answer.arrival};
}

bool same_kind_and_size(const NodeInfo& a, const NodeInfo& b) {
  return a.kind == b.kind && a.port_count == b.port_count;
}

}  // namespace

void Sweep::on_gap(PortKey port, Gap gap, Guid duplicate) {
  draft_.disconnect(port);
  draft_[port].gap = gap;
  draft_[port].duplicate = duplicate;
}

void Sweep::on_answer(PortKey port, const mad::NodeAnswer& answer) {
  const PortKey far = far_port_of(answer);
  const auto before = draft_[port].peer;
  const Draft::DraftNode* node = draft_.find(far.node);
  const bool fits = node == nullptr || same_kind_and_size(node->info, answer.info);
  if (before == far && fits) return connect(port, answer);
  if (before) {
    draft_.disconnect(port);
    record(*before).confirmed = false;
    if (forwards_smps(*before)) suspect(*before);
  }

  if (node != nullptr && fits && known_.unreadable.contains(far) && !draft_[far].peer) {
    draft_[far].gap = Gap::unreadable;
    return on_gap(port, Gap::unreadable);
  }

  const auto back = claims_.find(far);
  const bool mutual = back != claims_.end() && far_port_of(back->second) == port;
  const bool unclaimed = node == nullptr || (fits && !is_switch(answer) && !draft_[far].peer);
  if (fits && (mutual || (unclaimed && !other_port_with_guid(answer))))
    return connect(port, answer);

  claims_[port] = answer;
  record(port).expected = far.node;
  if (is_switch(answer)) record(far).expected = port.node;
  // Have the switch that we know by this GUID say who is behind that port.
  if (node != nullptr && fits && is_switch(answer) && !record(far_end_port_of(answer)).is_new) {
    record(far).to_probe = true;
    suspect(far);
  }
}

// Another end port that has this port GUID.
std::optional<PortKey> Sweep::other_port_with_guid(const mad::NodeAnswer& answer) {
  const auto holder = by_port_guid_.find(answer.port_guid);
  if (holder == by_port_guid_.end() || holder->second == far_end_port_of(answer)) return {};
  const Draft::DraftPort* port = draft_.find(holder->second);
  return port != nullptr && port->guid == answer.port_guid ? std::optional{holder->second}
                                                           : std::nullopt;
}

// The end port that this sweep has reached, and that has one of the answer's GUIDs.
std::optional<PortKey> Sweep::reached_port_with_guid(const mad::NodeAnswer& answer) {
  const PortKey holder = other_port_with_guid(answer).value_or(far_end_port_of(answer));
  if (known_.paths.contains(holder)) return holder;
  // Another port of the same adapter is no duplicate, unless its NodeInfo shows another node.
  const Draft::DraftNode* node = draft_.find(answer.info.node_guid);
  if (node == nullptr || same_kind_and_size(node->info, answer.info)) return std::nullopt;
  for (std::size_t number = 0; number < node->ports.size(); ++number) {
    const PortKey end_port{node->guid(), static_cast<PortNumber>(number)};
    if (known_.paths.contains(end_port)) return end_port;
  }
  return std::nullopt;
}

void Sweep::add_end_port(const mad::NodeAnswer& answer, PortKey end_port) {
  draft_.add(answer.info).info = answer.info;
  if (draft_[end_port].guid == answer.port_guid) return;
  draft_[end_port].guid = answer.port_guid;
  by_port_guid_[answer.port_guid] = end_port;
  record(end_port).is_new = record(end_port).to_read = true;
}

void Sweep::connect(PortKey port, const mad::NodeAnswer& answer) {
  const PortKey far = far_port_of(answer);
  const PortKey end_port = far_end_port_of(answer);
  add_end_port(answer, end_port);
  const bool is_new = draft_[port].peer != far;
  draft_.connect(port, far);
  for (const PortKey end : {port, far}) {
    record(end).confirmed = true;
    claims_.erase(end);
    record(end).untrusted = false;
  }
  const bool was_silent = record(end_port).failures == 0 && known_.silent.erase(end_port) > 0;
  const bool bounced = draft_[port].info.state == PortState::init;
  const bool up_to_date = record(end_port).is_read && draft_[far].info.link_is_up() &&
                          !far_end_is_stale(port, PortState::armed);
  if ((is_new || bounced || was_silent) && !up_to_date) suspect(far);
  reach(far, port);
}

void Sweep::settle_claims() {
  // One that is accepted may lead to the evidence for others, so walk on before the next.
  while (!claims_.empty()) {
    const auto claim = claims_.extract(claims_.begin());
    if (!known_.agent(claim.key()) || !draft_[claim.key()].info.link_is_up()) continue;
    settle(claim.key(), claim.mapped());
    if (!next_level_.empty()) return;
  }
}

void Sweep::settle(PortKey port, const mad::NodeAnswer& answer) {
  const PortKey far = far_port_of(answer);
  const Draft::DraftNode* node = draft_.find(far.node);
  const bool fits = node == nullptr || same_kind_and_size(node->info, answer.info);
  const auto holder = reached_port_with_guid(answer);
  if (!holder) {
    // Nobody answers by these GUIDs anywhere else, so the node has moved.
    if (!fits) draft_.remove(far.node);
    if (const auto other = other_port_with_guid(answer);
        other && other->number == management_port) {
      draft_.remove(other->node);
    } else if (other) {
      draft_.disconnect(*other);
    }
    return connect(port, answer);
  }

  // A cable that moved in mid-sweep looks the same as a duplicate, so ask both sides again.
  constexpr unsigned times_to_ask = 3;
  const bool same_switch = fits && is_switch(answer) && holder->node == far.node;
  const auto other_cable = same_switch ? std::optional{far} : draft_[*holder].peer;
  if (++record(port).disputes < times_to_ask) {
    for (const auto& side : {std::optional{port}, other_cable}) {
      if (!side) continue;
      record(*side).confirmed = false;
      record(*side).to_check = record(*side).to_probe = true;
      revisit(*side);
    }
  } else if (same_switch && draft_[far].gap == Gap::silent) {
    on_gap(port, Gap::silent);
  } else if (!is_switch(answer) && holder == far && other_cable && holder != draft_.origin &&
             draft_[port].info.state > draft_[*other_cable].info.state) {
    // The one that is in service stays, even if we came upon it second.
    on_gap(*other_cable, Gap::duplicate_guid, far.node);
    known_.paths.erase(far);
    record(far).is_read = false;
    connect(port, answer);
  } else if (fits && has_planes(answer.info) && holder->node == far.node && holder != far) {
    if (!other_cable || holder == draft_.origin ||
        draft_[port].info.state <= draft_[*other_cable].info.state) {
      return on_gap(port, Gap::other_plane, answer.port_guid);
    }
    // Likewise the plane that is in service.
    on_gap(*other_cable, Gap::other_plane, answer.port_guid);
    known_.paths.erase(*holder);
    record(*holder).is_read = false;
    draft_[*holder] = {};
    connect(port, answer);
  } else {
    on_gap(port, Gap::duplicate_guid, holder->node == far.node ? far.node : answer.port_guid);
  }
}

}  // namespace weft::discovery
