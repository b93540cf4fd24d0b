// The file that `weftd --record` writes: a line that names the format, and then entries. Only the
// build that wrote a record can replay it, so the layout makes no promise to stay.
#pragma once

#include <string>
#include <string_view>

#include "sm/manager/admin_command.hpp"

namespace weft::sm {

inline constexpr std::string_view record_magic = "weft-record 1\n";

// A running checksum of the packets that a manager has sent.
struct SentDigest {
  std::uint64_t count{};
  std::uint32_t hash = 2166136261;

  bool operator==(const SentDigest&) const = default;
  void add(const mad::Address& to, mad::Bytes message);
};

// One input of one manager.
struct RecordEntry {
  enum class Kind : std::uint8_t { begin, packet, task, job, command, send_failed, end, stored };

  Kind kind{};
  std::uint32_t manager{};  // the managers of one daemon share a file
  Time time;
  SentDigest sent;  // before this input

  // task, job: counted as they were asked for; send_failed: the errno; begin: the incarnation
  std::uint64_t number{};
  std::optional<Problem> failure;  // stored, whose number is the count
  mad::Packet packet;
  AdminCommand command;  // begin: only its config
  StoredState stored;
};

std::string encode(const RecordEntry& entry);
// Takes one entry off the front. Nothing if the bytes end within it, as a killed daemon's may.
// Throws Error if they make no sense.
std::optional<RecordEntry> take_record_entry(std::string_view& bytes);

}  // namespace weft::sm
