// The messages by which a standby copies the master's view. A request holds the cursor of the last
// reply. A reply holds a header and then records, each of which replaces one part of the copy.
//
// No key is in them: a port's M_Key is sent as 0.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "fabric/draft.hpp"
#include "fabric/table_cache.hpp"
#include "routing/baseline_routes.hpp"
#include "sm/sa/registrations.hpp"
#include "sm/view/stamp.hpp"

namespace weft::view {

struct Cursor {
  std::uint64_t epoch{}, count{};

  bool operator==(const Cursor&) const = default;
};

struct ReplyHeader {
  Cursor cursor;
  bool restarts{};       // the copy is to be emptied first
  bool shares_access{};  // it includes P_Key tables, MFTs, QoS tables and registrations
  // With this reply the copy is whole, as of that stamp.
  std::optional<Stamp> completes;
};

// The records.

struct NodeGone {
  Guid node{};
};

struct TableBlock {
  TableCache::Change place;    // with no table, all of the device's blocks are unknown
  std::optional<Block> bytes;  // nothing if it is unknown
};

struct PortRegistrations {
  Guid port{};
  sa::Registrations registrations;
};

// What the master's LFTs were planned with.
struct RouteOrder {
  std::vector<Guid> sequence;  // the switches, by Up*/Down* rank
  std::vector<PortKey> avoided;
  bool will_restore{};  // displaced routes are about to return
};

// A new baseline, with no cables and no displaced routes so far.
struct Baseline {
  std::vector<Guid> switches;  // sorted
  std::vector<NodeId> sequence;
  std::uint32_t end_ports{};
};

struct BaselineCables {
  routing::Wiring cables;
};

struct DisplacedRoutes {
  routing::BaselineRoutes::Place place;
  std::vector<PortNumber> exits;  // by the baseline's switches; empty if they have returned
};

using Record = std::variant<Draft::DraftNode, NodeGone, TableBlock, PortRegistrations, RouteOrder,
                            Baseline, BaselineCables, DisplacedRoutes>;

struct Reply {
  ReplyHeader header;
  std::vector<Record> records;
};

std::string encode_request(const Cursor& cursor);
// These append to a reply, which starts with its header.
void encode(std::string& to, const ReplyHeader& header);
void encode(std::string& to, const Fabric& fabric, NodeId node);
void encode(std::string& to, const NodeGone& gone);
void encode(std::string& to, const TableBlock& block);
void encode(std::string& to, const PortRegistrations& port, Time now);
void encode(std::string& to, const RouteOrder& order);
void encode(std::string& to, const Baseline& baseline);
void encode(std::string& to, const BaselineCables& cables);
void encode(std::string& to, const DisplacedRoutes& routes);

// These take any bytes, and return nothing unless those are a message of this version.
std::optional<Cursor> decode_request(std::string_view body);
std::optional<Reply> decode_reply(std::string_view body, Time now);

}  // namespace weft::view
