#include "sm/sa/desk.hpp"

#include <algorithm>
#include <utility>

#include "sm/sa/limits.hpp"

namespace weft::sa {
namespace {

// Not zero, so that even a loop whose clock stands still looks for packets between two slices.
constexpr Duration between_slices = 1ns;

bool is_sa_method(Method method) {
  return method == Method::get || method == Method::set || method == Method::remove ||
         mad::wants_table(method);
}

}  // namespace

// A search runs twice if it finds blocks missing: before they are read, and after.
struct Desk::Job {
  Job(std::shared_ptr<const Subnet> at, const Waiting& waiting, const mad::Layout& layout)
      : subnet{std::move(at)},
        request{.subnet = *subnet,
                .from = waiting.from,
                .caller = subnet->port_at(waiting.from.lid),
                .trusted = mad::sa_key_of(waiting.mad) != 0,
                .method = waiting.header.method,
                .modifier = waiting.header.modifier,
                .query = mad::sa_query_of(layout, waiting.mad)} {}

  [[nodiscard]] std::size_t work() const { return steps + results.work(); }

  std::shared_ptr<const Subnet> subnet;
  Request request;
  Results results{request};
  Search search;  // empty while blocks are read
  std::size_t steps{};
  bool has_read{};
};

Desk::Desk(mad::Transport& transport, Executor& executor, std::vector<Operation> operations,
           BlockReader read_blocks, Load& load)
    : transport_{transport},
      executor_{executor},
      operations_{std::move(operations)},
      read_blocks_{std::move(read_blocks)},
      load_{load},
      next_slice_{executor} {}

Desk::~Desk() = default;

void Desk::use(std::shared_ptr<const Subnet> subnet) {
  const bool first = subnet_ == nullptr;
  subnet_ = std::move(subnet);
  if (first) next_slice_.set({}, [this] { serve_slice(); });
}

void Desk::take(const mad::Packet& packet) {
  const auto header = mad::decode_header(packet.bytes);
  if (packet.undelivered || (header && header->is_response())) return;
  ++load_.requests;
  Lid source = packet.from.lid;
  if (subnet_) {
    const PortId port = subnet_->port_at(source);
    source = port == no_port ? no_lid : subnet_->lids(port).base;
  }
  if (!header || header->management_class != mad::Class::administration ||
      packet.bytes.size() < mad::sa_header_size || !is_unicast(source) ||
      load_.queued >= limits::waiting) {
    ++load_.dropped;
    return;
  }

  const LaneKey key{source, mad::wants_table(header->method)};
  const auto [entry, is_new] = lanes_.try_emplace(key);
  Lane& lane = entry->second;
  const bool crowded = load_.queued >= limits::crowd;
  if (lane.waiting.size() >= (crowded ? limits::short_lane_length : limits::lane_length)) {
    ++load_.dropped;
    return;
  }
  lane.waiting.push_back({.from = packet.from, .header = *header, .arrived = executor_.now()});
  std::copy_n(packet.bytes.begin(), std::min(packet.bytes.size(), mad::mad_size),
              lane.waiting.back().mad.begin());
  ++load_.queued;
  lane.key = key;
  if (is_new) make_ready(lane);
}

void Desk::make_ready(Lane& lane) {
  ready_.push_back(&lane);
  if (subnet_ && !next_slice_.is_set()) next_slice_.set({}, [this] { serve_slice(); });
}

void Desk::serve_slice() {
  for (std::size_t work = 0; work < limits::slice_work && !ready_.empty();) {
    Lane& lane = *ready_.front();
    ready_.pop_front();
    work += limits::request_work + take_turn(lane);
    if (lane.job && !find_seat(lane)) continue;
    if (lane.pause) continue;
    if (lane.waiting.empty()) {
      lanes_.erase(LaneKey{lane.key});
    } else {
      ready_.push_back(&lane);
    }
  }
  if (!ready_.empty()) next_slice_.set(between_slices, [this] { serve_slice(); });
}

std::size_t Desk::take_turn(Lane& lane) {
  if (lane.waiting.empty()) return 0;
  if (!lane.job && executor_.now() - lane.waiting.front().arrived > limits::wait) {
    drop(lane);
  } else if (lane.job && !lane.job->search) {
    read_missing(lane);
  } else if (lane.job || begin(lane)) {
    return search(lane);
  }
  return 0;
}

bool Desk::begin(Lane& lane) {
  const Waiting& waiting = lane.waiting.front();
  const mad::Header& header = waiting.header;
  const std::uint64_t key = mad::sa_key_of(waiting.mad);
  if ((key != 0 && key != subnet_->config().keys.sa_key) ||
      subnet_->port_at(waiting.from.lid) == no_port) {
    drop(lane);
    return false;
  }

  const Method method = header.method == Method::get_table ? Method::get : header.method;
  const auto operation = std::ranges::find_if(operations_, [&](const Operation& candidate) {
    return candidate.layout.attribute() == header.attribute && candidate.method == method;
  });
  Answer answer = SaStatus::bad_attribute;
  if (header.class_version != mad::sa_class_version) {
    answer = SaStatus::bad_version;
  } else if (!is_sa_method(header.method)) {
    answer = SaStatus::bad_method;
  } else if (operation != operations_.end()) {
    lane.job = std::make_unique<Job>(subnet_, waiting, operation->layout);
    const Request& request = lane.job->request;
    answer = has_valid_selectors(request.query) ? operation->answer(request) : SaStatus::invalid;
  }

  if (auto* search = std::get_if<Search>(&answer)) {
    lane.job->search = std::move(*search);
    return true;
  }
  if (const auto* record = std::get_if<Record>(&answer)) {
    lane.job->results.add(*record);
    respond(lane);
  } else {
    refuse(lane, std::get<SaStatus>(answer));
  }
  return false;
}

std::size_t Desk::search(Lane& lane) {
  Job& job = *lane.job;
  const std::size_t before = job.work();
  const bool single = job.request.method == Method::get;
  bool more = true;
  while (more && job.work() - before < limits::turn_work) {
    more = job.search(job.results) && !(single && job.results.count() > 1);
    ++job.steps;
  }
  const std::size_t work = job.work() - before;
  if (job.work() > limits::search_work || job.results.message().size() > limits::table_bytes ||
      job.results.missing().size() > limits::blocks_read) {
    refuse(lane, SaStatus::no_resources);
  } else if (!more) {
    conclude(lane);
  }
  return work;
}

void Desk::conclude(Lane& lane) {
  Job& job = *lane.job;
  if (!job.results.missing().empty() && !job.has_read && read_blocks_) {
    job.search = nullptr;
  } else if (job.request.method == Method::get && job.results.count() != 1) {
    refuse(lane, job.results.count() == 0 ? SaStatus::no_records : SaStatus::too_many_records);
  } else {
    respond(lane);
  }
}

// A few at a time, so that a repair never finds many of these ahead of it.
void Desk::read_missing(Lane& lane) {
  std::vector<BlockPlace>& missing = lane.job->results.missing();
  const Duration left = lane.waiting.front().arrived + limits::reading - executor_.now();
  if (left <= Duration{} || !same_wiring(lane.job->subnet->fabric(), subnet_->fabric())) {
    refuse(lane, SaStatus::no_resources);
  } else if (missing.empty()) {
    if (begin(lane)) lane.job->has_read = true;
  } else {
    const auto count =
        static_cast<std::ptrdiff_t>(std::min(missing.size(), limits::blocks_at_once));
    std::vector<BlockPlace> some{missing.end() - count, missing.end()};
    missing.erase(missing.end() - count, missing.end());
    pause(lane, left);
    read_blocks_(std::move(some), [this, &lane, paused = std::weak_ptr{lane.pause}] {
      if (!paused.expired()) pause(lane, {});
    });
  }
}

// Without a seat the lane gives up what it has found, and starts again when it gets one.
bool Desk::find_seat(Lane& lane) {
  if (!lane.seated && seats_taken_ < limits::seats) {
    ++seats_taken_;
    lane.seated = true;
  }
  if (!lane.seated) {
    lane.job.reset();
    standing_.push_back(&lane);
  }
  return lane.seated;
}

void Desk::pause(Lane& lane, Duration delay) {
  lane.pause = std::make_shared<Alarm>(executor_);
  lane.pause->set(delay, [this, &lane] {
    lane.pause.reset();
    make_ready(lane);
  });
}

// A reply that cannot be sent is as good as lost on the way: the client asks again.
void Desk::respond(Lane& lane) {
  const Waiting& waiting = lane.waiting.front();
  std::vector<std::uint8_t>& message = lane.job->results.message();
  if (!mad::wants_table(waiting.header.method)) message.resize(mad::mad_size);
  std::copy_n(waiting.mad.begin(), mad::sa_header_size, message.begin());
  mad::make_sa_response(message, lane.job->results.layout());
  transport_.send(waiting.from, message, {});
  if (message.size() > limits::unpaced_bytes) {
    pause(lane, limits::pace_per_byte * static_cast<Duration::rep>(message.size()));
  }
  finish(lane);
}

void Desk::refuse(Lane& lane, SaStatus status) {
  Waiting& waiting = lane.waiting.front();
  mad::make_sa_refusal(waiting.mad, status);
  transport_.send(waiting.from, waiting.mad, {});
  ++load_.errors;
  finish(lane);
}

void Desk::drop(Lane& lane) {
  ++load_.dropped;
  finish(lane);
}

void Desk::finish(Lane& lane) {
  lane.job.reset();
  lane.waiting.pop_front();
  --load_.queued;
  if (!std::exchange(lane.seated, false)) return;
  if (standing_.empty()) {
    --seats_taken_;
    return;
  }
  standing_.front()->seated = true;
  ready_.push_back(standing_.front());
  standing_.pop_front();
}

}  // namespace weft::sa
