// Stores events, and takes those from events.jsonl that the database has missed.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "history/format.hpp"

namespace weft::history {

// Nothing if it is damaged, which must not hide the other events.
std::optional<control::PastEvent> event_in(std::string_view json);

// Call these within a transaction.

// An event up to the time `may_be_stored` is left out if the database has it.
void add_events(const Database& database, std::span<const control::PastEvent> events, Tick now,
                WallTime may_be_stored);

// An event, of the time `now`, that ends each finding of the subnet that was raised before that
// tick and is open only in the database. Its own end was missed, as when another SM cleared it
// while this host was down, or the state file was lost.
std::vector<control::PastEvent> lost_ends(const Database& database, const std::string& subnet,
                                          const std::set<std::string>& still_open, Tick before,
                                          WallTime now);

// The events of these files, the older file first, that follow the last one in the database. They
// are from before a crash, an upgrade or a damaged database, or from `weftd --once`. Of those that
// are over `age` older than the last, only findings are given, as they may still be open.
std::vector<control::PastEvent> missed_events(const Database& database,
                                              std::span<const std::string> files, Milliseconds age);

}  // namespace weft::history
