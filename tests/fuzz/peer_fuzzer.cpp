// The messages between SMs: the packets of the channel, and the body of each topic.
#include <cstdlib>

#include <fuzzer/FuzzedDataProvider.h>

#include "cluster/cluster.hpp"
#include "cluster/findings.hpp"
#include "control/passed_messages.hpp"
#include "sm/manager/state_merge.hpp"
#include "sm/manager/state_messages.hpp"
#include "sm/peers/peer_server.hpp"
#include "tests/support/view_sample.hpp"

namespace {

using namespace weft;

// Packets as an SM that knows the secret could send them. Small numbers make them meet.
void fuzz_packets(FuzzedDataProvider& input) {
  sm::PeerServer server{0};
  const sm::Registration echo = server.serve(
      sm::Topic::state,
      [](Guid, const std::string& body, const sm::Respond& respond) { respond(body + body); });
  sm::PeerServer::Caller caller{Guid{0}, [](Guid port) { return raw(port) < 4; }, {}};
  while (input.remaining_bytes() != 0) {
    const sm::PeerPacket sent{
        .kind = static_cast<sm::PeerPacket::Kind>(input.ConsumeIntegralInRange(0, 4)),
        .topic = static_cast<sm::Topic>(input.ConsumeIntegralInRange(0, 6)),
        .session = input.ConsumeIntegralInRange(0U, 3U),
        .call = input.ConsumeIntegral<std::uint8_t>(),
        .total = input.ConsumeIntegral<std::uint32_t>(),
        .offset = input.ConsumeIntegral<std::uint16_t>(),
        .data = input.ConsumeRandomLengthString(sm::peer_data_bytes)};
    caller.now += std::chrono::seconds{input.ConsumeIntegralInRange(0, 6)};
    const auto received = sm::decode_peer_packet(sm::encode_peer_packet({}, sent));
    if (!received || server.answer(*received, caller).data.size() > sm::peer_data_bytes) {
      std::abort();
    }
  }
}

void fuzz_packing(const std::string& body) {
  sm::unpack_peer_body(body);
  if (sm::unpack_peer_body(sm::pack_peer_body(body)) != body) std::abort();
}

// Whatever is accepted must also make a picture, and be fit to pass on.
void fuzz_cluster_records(const std::string& body) {
  const auto message = cluster::decode_records(body);
  if (!message) return;
  const cluster::Cluster whole = cluster::assemble(message->records);
  cluster::losses(whole, {});
  cluster::gaps(whole);
  const Json again = to_json(*message);
  if (!cluster::read_records(JsonReader{again})) std::abort();
}

// What is taken must merge, and must open again once it is stored.
void fuzz_state(const std::string& body) {
  const auto message = sm::decode_state_message(body);
  if (!message) return;
  if (!sm::decode_state_message(sm::encode_state_message(*message, message->state))) std::abort();
  sm::StoredState ours{.leases = {{Guid{1}, {Lid{4}}}}, .drained = {{Guid{2}, PortNumber{1}}}};
  for (const sm::StoredPart* part : message->parts) {
    sm::stamp(ours, *part);
    sm::merge_part(ours, message->state, *part);
  }
  sm::decode_state(sm::encode_state(ours), "the state");
  const sm::ConfigFile file{std::make_shared<const config::Config>()};
  with_edits(sm::with_policy_in_force(file, ours)->access, ours.partition_edits);
}

void fuzz_events(const std::string& body) { sm::decode_event_message(body); }

void fuzz_view(const std::string& body) {
  static const test::ViewSample sample;
  view::decode_request(body);
  Block sm_info{};
  std::copy_n(body.begin(), std::min(body.size(), sm_info.size()), sm_info.begin());
  view::stamp_in(sm_info);
  for (const std::string& reply : {sample.reply() + body, sample.patched(body)}) {
    if (sample.take_over(reply) == test::ViewSample::Result::unsafe) std::abort();
  }
}

// Each takes any bytes without harm.
void (*const body_readers[])(const std::string&) = {
    fuzz_packing,
    fuzz_cluster_records,
    fuzz_state,
    fuzz_events,
    fuzz_view,
    [](const std::string& body) { control::decode_passed_request(body); },
    [](const std::string& body) { control::decode_passed_reply(body); },
};

// Random bytes are never JSON, so these start from the seeds, which need no byte that chooses.
void fuzz_json(const std::string& body) {
  fuzz_state(body);
  fuzz_events(body);
  fuzz_cluster_records(body);
  control::decode_passed_request("1 " + body);
  control::decode_passed_reply("1 " + body);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size > 0 && data[0] == '{') {
    fuzz_json({data, data + size});
    return 0;
  }
  FuzzedDataProvider input{data, size};
  const auto choice = input.ConsumeIntegralInRange<std::size_t>(0, std::size(body_readers));
  if (choice == std::size(body_readers)) {
    fuzz_packets(input);
  } else {
    body_readers[choice](input.ConsumeRemainingBytesAsString());
  }
  return 0;
}
