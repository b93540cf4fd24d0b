#include "tools/perf/pump.hpp"

#include <algorithm>
#include <array>

namespace weft::perf {

Pump::Pump(const Connection& connection, const Test& test, Channel& channel)
    : connection_{connection},
      test_{test},
      channel_{channel},
      lanes_(test.queue_pairs),
      last_progress_{Time::clock::now()} {
  for (unsigned lane = 0; lane < lanes(); ++lane) build_requests(lane);
}

ibv_sge Pump::piece(std::size_t offset, std::uint32_t length) const {
  return {reinterpret_cast<std::uintptr_t>(connection_.at(offset)), length,
          connection_.local_key()};
}

void Pump::build_requests(unsigned index) {
  constexpr std::array opcodes{IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND,
                               IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP};
  const Offer& peer = connection_.peer();
  Lane& lane = lanes_[index];
  lane.pair = connection_.queue_pair(index);
  lane.sources.resize(test_.depth);
  lane.sinks.resize(test_.depth);
  lane.sends.resize(test_.depth);
  lane.receives.resize(test_.depth);
  for (unsigned i = 0; i < test_.depth; ++i) {
    const std::size_t exposed = connection_.layout().slot(Area::exposed, index, i);
    lane.sources[i] = piece(connection_.layout().slot(Area::own, index, i), test_.size);
    lane.sinks[i] = piece(exposed, test_.size);
    lane.receives[i] = {tag(Work::receive, index),
                        i + 1 < test_.depth ? &lane.receives[i + 1] : nullptr, &lane.sinks[i], 1};
    ibv_send_wr& send = lane.sends[i];
    send.next = &lane.sends[(i + 1) % test_.depth];
    send.sg_list = &lane.sources[i];
    send.num_sge = 1;
    send.opcode = opcodes.at(raw(test_.operation));
    if (connection_.sends_inline()) send.send_flags = IBV_SEND_INLINE;
    if (test_.is_atomic()) {
      send.wr.atomic = {.remote_addr = peer.address + exposed, .compare_add = 1, .rkey = peer.key};
    } else {
      send.wr.rdma = {peer.address + exposed, peer.key};
    }
  }
}

// The peer counts its replaced batches in one byte, because a wider write could be seen torn.
bool Pump::has_credit(unsigned lane, unsigned count) const {
  const std::uint64_t batch = (lanes_[lane].posted + count - 1) / test_.depth;
  const std::uint8_t replaced = peek(*connection_.at(BufferLayout::credit_received(lane)));
  return static_cast<std::int8_t>(batch - replaced) < static_cast<int>(receive_batches);
}

void Pump::post(unsigned index, unsigned count, bool signalled) {
  Lane& lane = lanes_[index];
  ibv_send_wr& last = lane.sends[(lane.next + count - 1) % test_.depth];
  ibv_send_wr* const after = std::exchange(last.next, nullptr);
  lane.unsignalled += count;
  if (signalled) {
    last.wr_id = tag(Work::message, index, std::exchange(lane.unsignalled, 0));
    last.send_flags |= IBV_SEND_SIGNALED;
  }
  submit(index, lane.sends[lane.next]);
  last.send_flags &= ~unsigned{IBV_SEND_SIGNALED};
  last.next = after;
  lane.next = static_cast<unsigned>(after - lane.sends.data());
  lane.posted += count;
}

void Pump::set_operands(unsigned lane, unsigned message, std::uint64_t compare_or_add,
                        std::uint64_t swap) {
  lanes_[lane].sends[message].wr.atomic.compare_add = compare_or_add;
  lanes_[lane].sends[message].wr.atomic.swap = swap;
}

void Pump::post_receives(unsigned lane) {
  ibv_recv_wr* refused = nullptr;
  const int error = ibv_post_recv(lanes_[lane].pair, lanes_[lane].receives.data(), &refused);
  if (error != 0) require(error, both_ends(), "post a receive");
}

void Pump::replenish(unsigned index) {
  for (Lane& lane = lanes_[index]; lane.received >= (lane.replaced + 1) * test_.depth;) {
    post_receives(index);
    ++lane.replaced;
  }
}

void Pump::give_credit(unsigned index) {
  Lane& lane = lanes_[index];
  std::uint8_t& given = *connection_.at(BufferLayout::credit_given(index));
  if (lane.credit_on_its_way || given == static_cast<std::uint8_t>(lane.replaced)) return;
  given = static_cast<std::uint8_t>(lane.replaced);
  lane.credit_on_its_way = true;
  post_byte(Work::credit, index, BufferLayout::credit_given(index),
            BufferLayout::credit_received(index));
}

void Pump::fence() {
  for (unsigned lane = 0; lane < lanes(); ++lane) {
    lanes_[lane].fencing = true;
    post_byte(Work::fence, lane, BufferLayout::scratch, BufferLayout::scratch + 1);
  }
  reap_until([&] { return std::ranges::none_of(lanes_, &Lane::fencing); });
}

void Pump::post_byte(Work work, unsigned lane, std::size_t local, std::size_t remote) {
  ibv_sge byte = piece(local, 1);
  ibv_send_wr request{.wr_id = tag(work, lane),
                      .sg_list = &byte,
                      .num_sge = 1,
                      .opcode = work == Work::fence ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
                      .send_flags = IBV_SEND_SIGNALED};
  request.wr.rdma = {connection_.peer().address + remote, connection_.peer().key};
  submit(lane, request);
}

void Pump::submit(unsigned lane, ibv_send_wr& first) {
  ibv_send_wr* refused = nullptr;
  const int error = ibv_post_send(lanes_[lane].pair, &first, &refused);
  if (error == 0) return;
  while (reap()) continue;  // a failed completion explains better
  require(error, both_ends(), "post a work request");
}

bool Pump::reap() {
  std::array<ibv_wc, 16> done;
  const int count = ibv_poll_cq(connection_.completions(), done.size(), done.data());
  if (count < 0) fail_verb(both_ends(), "poll for completions", EIO);
  for (int i = 0; i < count; ++i) account(done[static_cast<std::size_t>(i)]);
  progressed_ = progressed_ || count > 0;
  if (++polls_ % 1024 == 0) look_around();
  return count > 0;
}

void Pump::account(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) fail(completion);
  Lane& lane = lanes_[completion.wr_id >> 8 & 0xFF];
  switch (static_cast<Work>(completion.wr_id & 0xFF)) {
    case Work::message: lane.completed += completion.wr_id >> 16; break;
    case Work::credit: lane.credit_on_its_way = false; break;
    case Work::fence: lane.fencing = false; break;
    case Work::receive:
      if (completion.byte_len != test_.size) {
        throw Error{{"data-corrupt", both_ends(),
                     fmt::format("a message of {} bytes arrived with {}", test_.size,
                                 completion.byte_len)}};
      }
      ++lane.received;
  }
}

void Pump::look_around() {
  const Time now = Time::clock::now();
  if (std::exchange(progressed_, false)) last_progress_ = now;
  if (now < next_look_) return;
  next_look_ = now + 20ms;
  peer_has_spoken_ = channel_.has_message();
  if (now - last_progress_ > channel_.patience()) {
    throw Error{{"stalled", both_ends(),
                 fmt::format("nothing has moved for {} s", (now - last_progress_) / 1s),
                 "See whether the peer is stopped, or raise --timeout."}};
  }
}

void Pump::fail(const ibv_wc& completion) {
  channel_.check_peer();
  if (completion.status == IBV_WC_RETRY_EXC_ERR) {
    throw Error{{"packets-lost", both_ends(),
                 fmt::format("messages of {} bytes do not get through", test_.size),
                 "See `weft counters` for the ports on the way."}};
  }
  throw Error{
      {"work-failed", both_ends(),
       fmt::format("a {} of {} bytes failed: {} (vendor code {:#x})", to_string(test_.operation),
                   test_.size, ibv_wc_status_str(completion.status), completion.vendor_err),
       "See dmesg on both hosts."}};
}

std::string Pump::both_ends() const {
  const Path& path = connection_.path();
  return fmt::format("{} to {}", path.client.name(), path.server.name());
}

}  // namespace weft::perf
