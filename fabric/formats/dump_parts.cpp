#include "fabric/formats/dump_parts.hpp"

#include <algorithm>
#include <array>

#include "base/spaces.hpp"
#include "base/text.hpp"
#include "fabric/formats/saved_text.hpp"
#include "fabric/names.hpp"

namespace weft {
namespace {

constexpr std::size_t most_dump_warnings = 20;
// The first 16 bits of a made-up GUID, which is locally administered.
constexpr std::uint64_t made_up_prefix = 0x0257;

void guess_link_states(Draft& draft) {
  const auto has_lid = [&](PortKey port) {
    if (draft[port.node].is_switch()) port.number = management_port;
    return draft[port].info.settings.lids.base != no_lid;
  };
  draft.for_each_port([&](PortKey key, Draft::DraftPort& port) {
    if (key.number == management_port && !draft[key.node].is_switch()) return;
    const bool up = key.number == management_port || port.peer;
    const bool addressed = has_lid(key) && has_lid(port.peer.value_or(key));
    port.info.state = !up ? PortState::down : addressed ? PortState::active : PortState::init;
    port.info.physical_state = up ? PhysicalState::link_up : PhysicalState::polling;
    if (!up) port.info.mode = {};
  });
}

}  // namespace

void LineScanner::skip_blanks() {
  while (rest_.starts_with(' ') || rest_.starts_with('\t')) rest_.remove_prefix(1);
}

bool LineScanner::take(std::string_view word) {
  skip_blanks();
  if (!equal_ignoring_case(rest_.substr(0, word.size()), word)) return false;
  rest_.remove_prefix(word.size());
  return true;
}

std::optional<std::uint64_t> LineScanner::number(std::uint64_t most) {
  skip_blanks();
  const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
  const auto value = parse_number(digits);
  if (!value || *value > most) return std::nullopt;
  rest_.remove_prefix(digits.size());
  return value;
}

std::optional<Guid> LineScanner::guid() {
  take("0x");
  const std::string_view digits =
      rest_.substr(0, rest_.find_first_not_of("0123456789abcdefABCDEF"));
  rest_.remove_prefix(digits.size());
  return parse_guid(digits);
}

std::string_view LineScanner::word() {
  skip_blanks();
  const std::string_view taken = rest_.substr(0, rest_.find_first_of(" \t"));
  rest_.remove_prefix(taken.size());
  return taken;
}

std::optional<std::string_view> LineScanner::between(char open, char close, bool outermost) {
  skip_blanks();
  const std::size_t end = outermost ? rest_.rfind(close) : rest_.find(close, 1);
  if (!rest_.starts_with(open) || end == std::string_view::npos || end == 0) return std::nullopt;
  const std::string_view inside = rest_.substr(1, end - 1);
  rest_.remove_prefix(end + 1);
  return inside;
}

void DumpAssembly::refuse(std::string fault) const {
  throw Error{
      {.code = "dump-invalid",
       .place = fmt::format("{}:{}", name_, line_),
       .fault = std::move(fault),
       .cure = "Correct the line, or make a new dump with `weft topology` or ibnetdiscover."}};
}

void DumpAssembly::warn(Code code, std::string fault, std::string cure) {
  if (problems_.size() >= most_dump_warnings) return;
  problems_.push_back(
      {code, fmt::format("{}:{}", name_, line_), std::move(fault), std::move(cure)});
}

Draft::DraftNode& DumpAssembly::node_with(Guid guid, NodeKind kind, unsigned ports) {
  if (guid == Guid{}) refuse("gives a node the GUID 0");
  Draft::DraftNode& node = draft_.add({.kind = kind, .node_guid = guid});
  if (node.info.kind != kind) {
    refuse(fmt::format("has {} as a {}, but it was a {} before", guid, kind, node.info.kind));
  }
  if (ports > node.info.port_count) {
    port_total_ += ports - node.info.port_count;
    node.info.port_count = static_cast<std::uint8_t>(ports);
    node.ports.resize(ports + 1);
  }
  check_dump_size(draft_.nodes().size(), port_total_, name_);
  if (node.is_switch() && node.ports[0].guid == Guid{}) node.ports[0].guid = guid;
  return node;
}

Draft::DraftNode& DumpAssembly::record(const NodeInfo& info, std::string_view description) {
  Draft::DraftNode& node = node_with(info.node_guid, info.kind, info.port_count);
  std::string described = unescape_description(description);
  if (!recorded_.insert(info.node_guid).second) {
    if (described != node.description) {
      warn("duplicate-guid",
           fmt::format("gives {} to both \"{}\" and \"{}\"", info.node_guid, node.description,
                       described),
           "They are read as one node. If they are two, give one of them a new GUID.");
    }
    return node;
  }
  const std::uint8_t port_count = node.info.port_count;
  node.info = info;
  node.info.port_count = port_count;
  node.description = std::move(described);
  return node;
}

void DumpAssembly::set_end(const DumpEnd& end, LinkMode mode) {
  set_address(end);
  draft_[PortKey{end.node, end.number}].info.mode = mode;
}

void DumpAssembly::set_state(PortKey port, PortState state, PhysicalState physical_state) {
  if (state != PortState::unknown) states_.push_back({port, state, physical_state});
}

// An end with no line of its own is in the state of the other.
void DumpAssembly::apply_states() {
  for (const bool own : {false, true}) {
    for (const auto& [port, state, physical_state] : states_) {
      PortInfo& info = draft_[own ? port : draft_[port].peer.value_or(port)].info;
      info.state = state;
      info.physical_state = physical_state;
      // Every port does. This marks the state as known, and with no width it claims no top rate.
      info.supported.add(Speed::sdr);
    }
  }
}

void DumpAssembly::set_address(const DumpEnd& end) {
  Draft::DraftNode& node = node_with(end.node, end.kind, raw(end.number));
  Draft::DraftPort& addressed = node.ports[node.is_switch() ? 0 : raw(end.number)];
  addressed.info.settings.lids = end.lids;
  if (end.port_guid != Guid{}) addressed.guid = end.port_guid;
  // Dumps from before 2007 have no port GUIDs. Adapters of that age count up from the node's.
  if (addressed.guid == Guid{}) addressed.guid = Guid{raw(end.node) + raw(end.number)};
}

void DumpAssembly::hear_of(const DumpEnd& far, LinkMode mode) {
  Draft::DraftNode& node = node_with(far.node, far.kind, raw(far.number));
  const bool recorded = recorded_.contains(far.node);
  if (!recorded) node.description = unescape_description(far.description);
  if (listed_.contains({far.node, far.number})) return;
  if (recorded && node.is_switch()) {
    node.ports[raw(far.number)].info.mode = mode;
  } else {
    set_end(far, mode);
  }
}

void DumpAssembly::add_cable(const DumpEnd& near, const DumpEnd& far, LinkMode mode) {
  const PortKey here{near.node, near.number};
  const PortKey there{far.node, far.number};
  if (near.number == management_port || far.number == management_port) {
    refuse("has a cable in port 0, which is not an external port");
  }
  set_end(near, mode);
  listed_.insert(here);
  hear_of(far, mode);
  if (draft_[here].peer.value_or(there) == there && draft_[there].peer.value_or(here) == here) {
    if (here != there) draft_.connect(here, there);
    return;
  }
  warn("dump-conflict",
       fmt::format("cables {} port {} to {} port {}, but one of these already has another cable",
                   name_of(draft_[near.node]), near.number, name_of(draft_[far.node]), far.number),
       "The first cable is kept. Two nodes may share a GUID, or two dumps may be in one file.");
}

void DumpAssembly::report_truncation() {
  std::set<Guid> unrecorded;
  std::size_t one_ended = 0;
  for (const auto& [guid, node] : draft_.nodes()) {
    if (!recorded_.contains(guid)) unrecorded.insert(guid);
    for (const Draft::DraftPort& port : node.ports) {
      one_ended += port.peer && !listed_.contains(*port.peer) ? 1 : 0;
    }
  }
  std::string sign;
  if (!unrecorded.empty()) {
    sign = fmt::format("it has no record of {} that cables lead to, such as {}",
                       counted(unrecorded.size(), "node"), name_of(draft_[*unrecorded.begin()]));
  } else if (one_ended > 0 && !allows_one_ended_) {
    sign = fmt::format("it lists {} at one end only", counted(one_ended, "cable"));
  } else if (cut_short_) {
    sign = "it ends in the middle of a record";
  } else {
    return;
  }
  problems_.push_back(
      {.code = "dump-truncated",
       .place = name_,
       .fault = "is truncated: " + sign,
       .cure = "What is there was read, but more may be missing. Make a new dump."});
}

Dump DumpAssembly::finish(Guid origin_node, Guid origin_port) {
  report_truncation();
  guess_link_states(draft_);
  apply_states();
  if (const Draft::DraftNode* node = draft_.find(origin_node)) {
    for (std::size_t number = node->ports.size(); number-- > 0;) {
      if (node->ports[number].guid == origin_port && origin_port != Guid{}) {
        draft_.origin = PortKey{origin_node, static_cast<PortNumber>(number)};
      }
    }
  }
  return {draft_.build(), std::move(problems_)};
}

void check_dump_size(std::size_t nodes, std::size_t ports, const std::string& name) {
  constexpr std::size_t most_ports = 1'048'576;
  if (nodes <= most_dump_nodes && ports <= most_ports) return;
  throw Error{
      {.code = "dump-too-large",
       .place = name,
       .fault = fmt::format("has more than {} nodes or {} ports", most_dump_nodes, most_ports),
       .cure = "No subnet is that large. Check that this is the right file."}};
}

Lid lid_in_dump(std::uint64_t number) {
  return number <= raw(last_unicast_lid) ? static_cast<Lid>(number) : no_lid;
}

Speed speed_in_listing(std::string_view word) {
  constexpr auto speeds = std::to_array<std::pair<std::uint64_t, Speed>>({{2, Speed::sdr},
                                                                          {5, Speed::ddr},
                                                                          {10, Speed::qdr},
                                                                          {14, Speed::fdr},
                                                                          {25, Speed::edr},
                                                                          {50, Speed::hdr},
                                                                          {53, Speed::hdr},
                                                                          {100, Speed::ndr},
                                                                          {106, Speed::ndr},
                                                                          {200, Speed::xdr},
                                                                          {212, Speed::xdr}});
  const auto whole = LineScanner{word}.number(0xFFFF);
  if (!whole) return parse_speed(word).value_or(Speed::unknown);
  const auto* found = std::ranges::find(speeds, *whole, &decltype(speeds)::value_type::first);
  return found == speeds.end() ? Speed::unknown : found->second;
}

// The last byte stays free, since ibsim counts port GUIDs up from the node's.
Guid made_up_guid(std::uint64_t hash) { return Guid{made_up_prefix << 48 | (hash >> 24 << 8)}; }

bool is_made_up(Guid guid) { return raw(guid) >> 48 == made_up_prefix; }

std::string escape_description(std::string_view description) {
  std::string text;
  for (std::size_t i = 0; i < description.size(); ++i) {
    if (description[i] == '"') {
      text += "\\x22";
    } else if (description[i] == '=') {
      text += "\\x3d";  // ibsim would take it for an option of the port
    } else if (description.substr(i, 2) == "\\x") {
      text += "\\x5c";
    } else if (unusual_space_length(description.substr(i)) > 0) {
      // A reader would make a plain space of it. printable() escapes the bytes that are left.
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(description[i]));
    } else {
      text += description[i];
    }
  }
  return printable(text);
}

std::string unescape_description(std::string_view text) {
  // The wire has room for 64 bytes, but a name from a name map may be longer.
  constexpr std::size_t longest = 256;
  std::string description;
  while (!text.empty() && description.size() < longest) {
    const auto byte =
        text.starts_with("\\x") && text.size() >= 4 ? parse_hex(text.substr(2, 2)) : std::nullopt;
    description += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 4 : 1);
  }
  return description;
}

}  // namespace weft
