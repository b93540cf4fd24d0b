#include "sm/manager/recorder.hpp"

namespace weft::sm {
namespace {

// Past this many, all keys share a stand-in: a host can send any number of wrong ones.
constexpr std::size_t most_distinct_keys = 65536;
constexpr std::uint64_t first_stand_in = 0x57A0'D100'0000'0000;

// Where an attribute holds 64-bit keys, counted from its start.
std::vector<unsigned> key_bytes_in_attribute(const mad::Header& header, mad::Bytes attribute) {
  constexpr std::uint16_t bad_m_key_trap = 256;
  if (header.attribute == NOTICE) {
    const bool names_a_key =
        mad::get<std::uint16_t>(attribute, mad::at_byte(4, 16)) == bad_m_key_trap;
    return names_a_key ? std::vector{24U} : std::vector<unsigned>{};
  }
  if (header.is_smp()) {
    if (header.attribute == IB_ATTR_PORT_INFO) return {0};
    if (header.attribute == IB_ATTR_SMINFO) return {8};
    return {};
  }
  if (header.attribute == IB_SA_ATTR_PORTINFORECORD) return {4};
  if (header.attribute == IB_SA_ATTR_SMINFORECORD) return {12};
  if (header.attribute == IB_SA_ATTR_SERVICERECORD) return {32, 40};
  return {};
}

std::vector<unsigned> key_bytes_in(mad::Bytes message) {
  // Whatever its base version: a packet that the manager will drop may hold a key too.
  const mad::Header header{.management_class = mad::get<mad::Class>(message, mad::at_byte(1, 8)),
                           .attribute = mad::get<std::uint16_t>(message, mad::at_byte(16, 16))};
  const bool smp = header.is_smp();
  if (!smp && header.management_class != mad::Class::administration) return {};

  std::vector<unsigned> places{smp ? 24U : 36U};
  const unsigned stride = smp ? 0 : 8 * mad::get<unsigned>(message, mad::at_byte(44, 16));
  const bool is_table = stride >= 24 && message[3] == raw(mad::Method::get_table_response);
  for (unsigned start = smp ? IB_SMP_DATA_OFFS : IB_SA_DATA_OFFS; start < message.size();
       start += stride) {
    for (const unsigned byte : key_bytes_in_attribute(header, message.subspan(start))) {
      places.push_back(start + byte);
    }
    if (!is_table) break;
  }
  return places;
}

}  // namespace

// 0 is no key, and 1 is everyone's default.
std::uint64_t KeyMask::stand_in(std::uint64_t key) {
  if (key <= 1) return key;
  if (stand_ins_.size() >= most_distinct_keys && !stand_ins_.contains(key)) return first_stand_in;
  return stand_ins_.try_emplace(key, first_stand_in + 1 + stand_ins_.size()).first->second;
}

void KeyMask::apply(mad::MutableBytes message) {
  for (const unsigned byte : key_bytes_in(message)) {
    const mad::Field field = mad::at_byte(byte, 64);
    mad::set(message, field, stand_in(mad::get<std::uint64_t>(message, field)));
  }
}

ConfigPointer KeyMask::applied_to(const config::Config& config) {
  auto masked = std::make_shared<config::Config>(config);
  for (std::uint64_t* key : {&masked->keys.sm_key, &masked->keys.sa_key, &masked->keys.m_key}) {
    *key = stand_in(*key);
  }
  if (!masked->keys.secret.empty()) masked->keys.secret = "a stand-in for the secret";
  return masked;
}

Recorder::Recorder(mad::Transport& transport, Executor& executor, Sink sink, std::uint32_t number,
                   const config::Config& config, const StoredState& stored,
                   std::uint64_t incarnation)
    : transport_{transport}, executor_{executor}, sink_{std::move(sink)}, number_{number} {
  begin_input({.kind = RecordEntry::Kind::begin,
               .number = incarnation,
               .command = {.config = mask_.applied_to(config)},
               .stored = stored});
}

Recorder::~Recorder() { begin_input({.kind = RecordEntry::Kind::end}); }

void Recorder::note(const mad::Packet& packet) {
  RecordEntry entry{.kind = RecordEntry::Kind::packet, .packet = packet};
  mask_.apply(entry.packet.bytes);
  begin_input(std::move(entry));
}

void Recorder::note(AdminCommand command) {
  if (command.config) command.config = mask_.applied_to(*command.config);
  begin_input({.kind = RecordEntry::Kind::command, .command = std::move(command)});
}

void Recorder::note_stored(std::uint64_t count, const std::optional<Problem>& failure) {
  begin_input({.kind = RecordEntry::Kind::stored, .number = count, .failure = failure});
}

std::error_code Recorder::send(const mad::Address& to, mad::Bytes message, Duration patience) {
  const std::error_code error = transport_.send(to, message, patience);
  if (error) {
    write({.kind = RecordEntry::Kind::send_failed,
           .number = static_cast<std::uint64_t>(error.value())});
  }
  std::vector<std::uint8_t> masked{message.begin(), message.end()};
  mask_.apply(masked);
  sent_.add(to, masked);
  return error;
}

void Recorder::at(Time when, Task task) {
  executor_.at(when, noted(RecordEntry::Kind::task, std::move(task)));
}

void Recorder::offload(Task work, Task done) {
  executor_.offload(std::move(work), noted(RecordEntry::Kind::job, std::move(done)));
}

Task Recorder::noted(RecordEntry::Kind kind, Task task) {
  return lifetime_.guard([this, kind, number = tasks_++, task = std::move(task)] {
    begin_input({.kind = kind, .number = number});
    task();
  });
}

void Recorder::begin_input(RecordEntry entry) {
  now_ = executor_.now();
  write(std::move(entry));
}

void Recorder::write(RecordEntry entry) {
  entry.manager = number_;
  entry.time = now_;
  entry.sent = sent_;
  sink_(encode(entry));
}

}  // namespace weft::sm
