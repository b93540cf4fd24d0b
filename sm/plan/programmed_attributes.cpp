#include "sm/plan/programmed_attributes.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>

#include "base/text.hpp"
#include "fabric/mft.hpp"
#include "sm/plan/alias_guids.hpp"
#include "sm/plan/diff.hpp"
#include "sm/plan/qos.hpp"

namespace weft::plan {
namespace {

constexpr std::size_t words_per_block = 32;

// How many of a table's entries lie in its block of this index.
std::size_t entries_in(std::size_t capacity, std::size_t index, std::size_t per_block) {
  return std::min(capacity - std::min(capacity, index * per_block), per_block);
}

// `meaning` keeps the part of a 16-bit entry that counts.
template <typename Meaning = std::identity>
bool same_words(const Block& a, const Block& b, std::size_t count, Meaning meaning = {}) {
  for (std::size_t at = 0; at < 2 * count; at += 2) {
    if (meaning(a[at] << 8U | a[at + 1]) != meaning(b[at] << 8U | b[at + 1])) return false;
  }
  return true;
}

// PortInfo

void describe_addresses(const PortSettings& seen, const PortSettings& wanted, const AddLine& add) {
  // A first LID is routine. A changed one breaks connections, so each gets its own line.
  if (wanted.lids != seen.lids && seen.lids.base == no_lid) {
    add("set-lid", verbs::get, "a LID");
  } else if (wanted.lids != seen.lids) {
    add("set-lid", {"move", "moved"},
        fmt::format("from LID {} (LMC {}) to LID {} (LMC {})", seen.lids.base, seen.lids.lmc,
                    wanted.lids.base, wanted.lids.lmc));
  }
  if (wanted.prefix != seen.prefix) {
    add("set-prefix", verbs::get, fmt::format("subnet prefix {:#018x}", wanted.prefix));
  }
  if (wanted.sm_lid != seen.sm_lid) {
    add("set-sm-lid", {"look for", "was told to look for"},
        fmt::format("the SM at LID {}", wanted.sm_lid));
  }
  if (wanted.sm_sl != seen.sm_sl) {
    add("set-sm-lid", verbs::get, fmt::format("SL {} for reaching the SM", wanted.sm_sl));
  }
  if (wanted.m_key != seen.m_key) add("set-m-key", verbs::get, "another M_Key");
  if (wanted.m_key_protection != seen.m_key_protection || wanted.m_key_lease != seen.m_key_lease) {
    add("set-m-key", verbs::get,
        fmt::format("M_Key protection level {}, with a lease of {} s", wanted.m_key_protection,
                    wanted.m_key_lease));
  }
}

void describe_enforcement(const PortSettings&, const PortSettings& wanted, const AddLine& add) {
  const bool enforces = wanted.enforce_inbound || wanted.enforce_outbound;
  add("set-enforcement",
      enforces ? Verb{"enforce", "began to enforce"} : Verb{"stop enforcing", "stopped enforcing"},
      "partitions");
}

void describe_mtu_and_vls(const PortSettings&, const PortSettings& wanted, const AddLine& add) {
  add("set-link", {"run with", "got"},
      fmt::format("MTU {} and {}", wanted.mtu, counted(wanted.vls, "VL")));
}

void describe_lifetimes(const PortSettings& seen, const PortSettings& wanted, const AddLine& add) {
  const bool is_same = wanted.head_of_queue_life == seen.head_of_queue_life &&
                       wanted.vl_stall_count == seen.vl_stall_count;
  if (!is_same) add("set-lifetimes", verbs::get, "new queue lifetimes");
  if (wanted.subnet_timeout != seen.subnet_timeout && seen.subnet_timeout != 0) {
    add("set-lifetimes", verbs::get, fmt::format("SubnetTimeout {}", wanted.subnet_timeout));
  }
  if (wanted.vl_high_limit != seen.vl_high_limit) {
    add("set-qos", verbs::get, fmt::format("VLHighLimit {}", wanted.vl_high_limit));
  }
}

// SwitchInfo

void plan_linear_top(const Plan& plan, NodeId id, SwitchSettings& settings) {
  const unsigned capacity = std::max<unsigned>((*plan.fabric)[id].switch_info.linear_capacity, 1);
  const Lid top = std::min(plan.addresses->top(), static_cast<Lid>(capacity - 1));
  // A top that is a little high does no harm, as whole blocks are written.
  if (top > settings.linear_top || blocks_up_to(top) != blocks_up_to(settings.linear_top)) {
    settings.linear_top = top;
  }
}

bool linear_top_is_low(const SwitchSettings& shown, const SwitchSettings& wanted) {
  return shown.linear_top < wanted.linear_top;
}

void plan_multicast_top(const Plan& plan, NodeId id, SwitchSettings& settings) {
  const Node& node = (*plan.fabric)[id];
  if (!(*plan.fabric)[node.first_port].info.capabilities.has(Capability::multicast_top)) return;
  settings.multicast_top = multicast_top_of(node, plan.multicast->top);
}

// A MulticastFDBTop of 0 sets no limit.
bool multicast_top_is_low(const SwitchSettings& shown, const SwitchSettings& wanted) {
  return shown.multicast_top != no_lid && shown.multicast_top < wanted.multicast_top;
}

void plan_switch_lifetime(const Plan& plan, NodeId, SwitchSettings& settings) {
  settings.life_time = plan.config->subnet.packet_life;
}

// P_KeyTable

std::vector<BlockPlace> read_pkeys(const ReadInputs& in) {
  return pkey_blocks_to_read(in.fabric, in.config.access, in.cache);
}

// A switch port must have its host's P_Keys before PortInfo makes it enforce them.
void write_pkeys(const DiffInputs& in, Schedule& schedule) {
  if (in.ports_are_written()) return;
  schedule.add(Phase::before_port_info,
               in.cache.stale(*in.plan.fabric, in.plan.partitions->blocks));
}

bool same_pkeys(const Node& node, const Port& port, const BlockWrite& written, const Block& shown) {
  const std::size_t capacity = port.is_end_port()
                                   ? std::max<std::size_t>(node.info.pkey_capacity, 1)
                                   : node.switch_info.pkey_capacity;
  return same_words(written.bytes, shown,
                    entries_in(capacity, written.place.modifier & 0xFFFF, words_per_block),
                    [](unsigned key) { return is_valid(static_cast<PKey>(key)) ? key : 0; });
}

// LinearForwardingTable

std::vector<BlockPlace> read_lfts(const ReadInputs& in) {
  std::vector<BlockPlace> places;
  for (const NodeId id : in.unread_switches) {
    if (!carries_traffic(in.fabric, id)) continue;
    const SwitchInfo& info = in.fabric[id].switch_info;
    const unsigned count = blocks_up_to(info.settings.linear_top);
    for (unsigned index = 0; index < count && index * lids_per_block < info.linear_capacity;
         ++index) {
      places.push_back({in.fabric[id].first_port, Table::lft, index});
    }
  }
  return places;
}

void write_lfts(const DiffInputs& in, Schedule& schedule) {
  const Plan& plan = in.plan;
  if (in.written != nullptr && in.written->unicast == plan.unicast) return;
  for (Wave& wave : lft_waves(*plan.fabric, *plan.unicast, in.cache, plan.frozen.get(),
                              plan.multicast->leaking)) {
    schedule.add_step(Phase::lfts).blocks = std::move(wave);
  }
  // Rewriting a block unchanged shows, at no risk, whether a frozen switch takes writes again.
  for (const NodeId at : plan.exclusions->frozen_lfts) {
    const BlockPlace place{(*plan.fabric)[at].first_port, Table::lft, 0};
    const Block* bytes = in.cache.find(*plan.fabric, place);
    if (bytes != nullptr) schedule[Phase::after_forwarding].blocks.push_back({place, *bytes});
  }
}

bool same_lft(const Node& node, const Port&, const BlockWrite& written, const Block& shown) {
  const std::uint32_t index = written.place.modifier;
  const std::size_t count = entries_in(node.switch_info.linear_capacity, index, lids_per_block);
  // LID 0 is no address, and any port that the switch lacks is as good as no route.
  for (std::size_t at = index == 0 ? 1 : 0; at < count; ++at) {
    const bool both_drop = std::min(written.bytes[at], shown[at]) > node.info.port_count;
    if (written.bytes[at] != shown[at] && !both_drop) return false;
  }
  return true;
}

// MulticastForwardingTable

std::vector<BlockPlace> read_mfts(const ReadInputs& in) {
  std::vector<BlockPlace> places;
  for (const NodeId id : in.unread_switches) {
    const PortInfo& port0 = in.fabric[in.fabric[id].first_port].info;
    // An idle switch with no LID has not been programmed since it started.
    if (port0.settings.lids.base == no_lid && !carries_traffic(in.fabric, id)) continue;
    const SwitchInfo& info = in.fabric[id].switch_info;
    Lid top = last_unicast_lid + std::min<unsigned>(info.multicast_capacity, 0x3FFF);
    if (port0.capabilities.has(Capability::multicast_top) &&
        info.settings.multicast_top != no_lid) {
      top = std::min(top, info.settings.multicast_top);
    }
    std::ranges::copy(mft_blocks(in.fabric, id, top), std::back_inserter(places));
  }
  return places;
}

void write_mfts(const DiffInputs& in, Schedule& schedule) {
  MftWaves waves = mft_waves(*in.plan.fabric, *in.plan.multicast, in.cache);
  schedule.add(Phase::before_lfts, std::move(waves.prune));
  schedule.add(Phase::after_lfts, std::move(waves.graft));
}

bool same_mft(const Node& node, const Port&, const BlockWrite& written, const Block& shown) {
  const std::uint32_t modifier = written.place.modifier;
  // A base port 0 need not take multicast.
  const unsigned ports = mft_position(modifier) == 0 ? 0xFFFE : 0xFFFF;
  return same_words(
      written.bytes, shown,
      entries_in(node.switch_info.multicast_capacity, mft_block_number(modifier), mlids_per_block),
      [=](unsigned mask) { return mask & ports; });
}

// SLtoVLMappingTable

std::vector<BlockPlace> read_sl_to_vl(const ReadInputs& in) {
  return sl_to_vl_blocks(in.fabric, in.config.qos, in.config.subnet.max_vls);
}

void write_sl_to_vl(const DiffInputs& in, Schedule& schedule) {
  if (in.ports_are_written()) return;
  schedule.add(Phase::after_forwarding, sl_to_vl_writes(*in.plan.fabric, in.plan.ports->settings,
                                                        in.plan.config->qos, in.cache));
}

bool same_sl_to_vl(const Node&, const Port&, const BlockWrite& written, const Block& shown) {
  return same_words(written.bytes, shown, 4);
}

// VLArbitrationTable

std::vector<BlockPlace> read_vl_arbitration(const ReadInputs& in) {
  return vl_arbitration_blocks(in.fabric, in.config.qos);
}

void write_vl_arbitration(const DiffInputs& in, Schedule& schedule) {
  if (in.ports_are_written()) return;
  schedule.add(Phase::after_forwarding,
               vl_arbitration_writes(*in.plan.fabric, in.plan.ports->settings, in.plan.config->qos,
                                     in.cache));
}

bool same_vl_arbitration(const Node&, const Port& port, const BlockWrite& written,
                         const Block& shown) {
  const std::uint32_t part = (written.place.modifier >> 16) - 1;
  const std::size_t capacity =
      part < 2 ? port.info.low_arbitration_capacity : port.info.high_arbitration_capacity;
  // An entry of weight 0 is skipped, whatever its VL.
  return same_words(written.bytes, shown, entries_in(capacity, part % 2, words_per_block),
                    [](unsigned entry) { return (entry & 0xFF) == 0 ? 0 : entry & 0x0FFF; });
}

// GUIDInfo

void write_guids(const DiffInputs& in, Schedule& schedule) {
  schedule.add(Phase::after_forwarding, alias_writes(*in.plan.fabric, in.plan.aliases, in.cache));
}

bool same_guids(const Node&, const Port& port, const BlockWrite& written, const Block& shown) {
  const std::size_t guids = entries_in(port.info.guid_capacity, written.place.modifier, 8);
  return same_words(written.bytes, shown, 4 * guids);
}

using PS = PortSettings;
using SS = SwitchSettings;

constexpr auto programmed_attributes = std::to_array<SettingInfo>({
    {Setting::addresses, "LID, SM LID, prefix or M_Key (PortInfo)", Need::for_port,
     "it serves with those that it has",
     PortInfoPart{.writes = fields<&PS::lids, &PS::sm_lid, &PS::sm_sl, &PS::prefix, &PS::m_key,
                                   &PS::m_key_lease, &PS::m_key_protection>,
                  .before_arming = fields<&PS::lids>,
                  .verified = fields<&PS::lids, &PS::sm_lid, &PS::prefix>,
                  .plan = plan_port_addresses,
                  .describe = describe_addresses}},
    {Setting::enforcement, "partition enforcement (PortInfo)", Need::optional,
     "only its host's adapter checks P_Keys",
     PortInfoPart{.writes = fields<&PS::enforce_inbound, &PS::enforce_outbound>,
                  .plan = plan_enforcement,
                  .describe = describe_enforcement}},
    {Setting::mtu_and_vls, "MTU or VLs (PortInfo)", Need::for_port,
     "its link keeps those that it has",
     PortInfoPart{.writes = fields<&PS::mtu, &PS::vls>,
                  .before_arming = fields<&PS::mtu, &PS::vls>,
                  .verified = fields<&PS::mtu, &PS::vls>,
                  .plan = plan_mtu_and_vls,
                  .describe = describe_mtu_and_vls}},
    // These two are actions, which a PortWrite asks for.
    {Setting::port_state, "port state (PortInfo)", Need::for_port,
     "it stays in the state that it is in", PortInfoPart{}},
    {Setting::reregister, "ClientReregister (PortInfo)", Need::optional,
     "it may be missing from its multicast groups", PortInfoPart{}},
    {Setting::port_lifetimes, "lifetimes and limits (PortInfo)", Need::optional,
     "it serves with those that it has",
     PortInfoPart{
         .writes =
             fields<&PS::subnet_timeout, &PS::vl_high_limit, &PS::vl_stall_count,
                    &PS::head_of_queue_life, &PS::physical_error_threshold, &PS::overrun_threshold>,
         .plan = plan_port_lifetimes,
         .describe = describe_lifetimes}},

    {Setting::linear_top, "LinearFDBTop (SwitchInfo)", Need::for_switch,
     "it keeps the top that it has",
     SwitchInfoPart{fields<&SS::linear_top>, plan_linear_top, linear_top_is_low}},
    {Setting::multicast_top, "MulticastFDBTop (SwitchInfo)", Need::optional,
     "any group above the top that it has goes around it",
     SwitchInfoPart{fields<&SS::multicast_top>, plan_multicast_top, multicast_top_is_low}},
    {Setting::switch_lifetime, "packet lifetime (SwitchInfo)", Need::optional,
     "it serves with the one that it has",
     SwitchInfoPart{fields<&SS::life_time>, plan_switch_lifetime}},
    // A sweep clears this flag, and Phase::check reads it.
    {Setting::port_state_change, "PortStateChange flag (SwitchInfo)", Need::for_switch,
     "new hosts are checked one by one"},

    {Setting::pkeys, "P_Key table", Need::for_port,
     "it keeps the keys that it has, to which it has a right",
     TablePart{Table::pkeys, 16, read_pkeys, write_pkeys, same_pkeys}},
    {Setting::lft, "LFT", Need::for_switch, "it keeps the routes that it has, and others avoid it",
     TablePart{Table::lft, std::nullopt, read_lfts, write_lfts, same_lft}},
    {Setting::mft, "MFT", Need::for_switch, "multicast groups that change go around it",
     TablePart{Table::mft, std::nullopt, read_mfts, write_mfts, same_mft}},
    {Setting::sl_to_vl, "SL2VL table", Need::optional, "it serves with the one that it has",
     TablePart{Table::sl_to_vl, 0, read_sl_to_vl, write_sl_to_vl, same_sl_to_vl}},
    {Setting::vl_arbitration, "VL arbitration table", Need::optional,
     "it serves with the one that it has",
     TablePart{Table::vl_arbitration, 0, read_vl_arbitration, write_vl_arbitration,
               same_vl_arbitration}},
    {Setting::alias_guids, "alias GUID table", Need::optional, "it serves without its aliases",
     TablePart{Table::guids, std::nullopt, nullptr, write_guids, same_guids}},
});

static_assert(std::ranges::is_sorted(programmed_attributes, {}, &SettingInfo::setting) &&
                  raw(programmed_attributes.back().setting) + 1 == programmed_attributes.size(),
              "Give each Setting one row, in the order of the enum.");

}  // namespace

const SettingInfo& info_of(Setting setting) { return programmed_attributes.at(raw(setting)); }

template <typename Part>
std::span<const Setting> settings_of() {
  static const std::vector<Setting> all = [] {
    std::vector<Setting> settings;
    for (const SettingInfo& info : programmed_attributes) {
      if (std::holds_alternative<Part>(info.part)) settings.push_back(info.setting);
    }
    return settings;
  }();
  return all;
}

template std::span<const Setting> settings_of<PortInfoPart>();
template std::span<const Setting> settings_of<SwitchInfoPart>();
template std::span<const Setting> settings_of<TablePart>();

Setting setting_of(Table table) {
  return *std::ranges::find(settings_of<TablePart>(), table,
                            [](Setting setting) { return part_of<TablePart>(setting).table; });
}

PortId port_of(const Fabric& fabric, BlockPlace place) {
  const NodeId node = fabric[place.device].node;
  const auto shift = part_of<TablePart>(setting_of(place.table)).port_shift;
  if (!shift || !fabric.is_switch(node)) return place.device;
  return fabric.port(node, static_cast<PortNumber>(place.modifier >> *shift));
}

std::vector<BlockPlace> blocks_to_read(const ReadInputs& inputs) {
  std::vector<BlockPlace> places;
  for (const Setting setting : settings_of<TablePart>()) {
    const auto reads = part_of<TablePart>(setting).reads;
    if (reads != nullptr) std::ranges::copy(reads(inputs), std::back_inserter(places));
  }
  return places;
}

bool reply_matches(const Fabric& fabric, const BlockWrite& written, const Block& shown) {
  if (written.bytes == shown) return true;
  const PortId port = port_of(fabric, written.place);
  return part_of<TablePart>(setting_of(written.place.table))
      .matches(fabric.node_of(port), fabric[port], written, shown);
}

std::size_t bytes_in_use(BlockPlace place, const SwitchSettings& tops) {
  if (place.table == Table::lft) {
    return entries_in(raw(tops.linear_top) + 1U, place.modifier, lids_per_block);
  }
  if (tops.multicast_top == no_lid) return sizeof(Block);
  const std::size_t mlids =
      raw(std::max(tops.multicast_top, last_unicast_lid)) - raw(last_unicast_lid);
  return 2 * entries_in(mlids, mft_block_number(place.modifier), mlids_per_block);
}

}  // namespace weft::plan
