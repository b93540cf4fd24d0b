// The channel between SMs, on a fabric that is up, between programs that do nothing else.
#include "sm/peers/peer_channel.hpp"

#include <random>

#include "sm/peers/peer_seal.hpp"
#include "tests/scenario/bed.hpp"

namespace weft::scenario {
namespace {

using sm::PeerFailure;
using sm::Topic;

const config::Keys fabric_keys{.sm_key = 0x51, .m_key = 0x77};
const config::Keys site_keys{.sm_key = 0x51, .m_key = 0x77, .secret = "the secret of this site"};

// It knows every port as an SM, and answers a request with its reverse.
struct PeerEnd {
  PeerEnd(sim::Network& network, sim::Port& port, const config::Keys& keys)
      : network{network}, process{network, port}, seal{process, keys, {network.next_id()}} {
    process.claim_sm();
    process.on_packet = [this](const mad::Packet& sealed) {
      const mad::Packet packet = seal.opened(sealed);
      if (!window.on_packet(packet) && sm::is_peer_mad(packet.bytes)) {
        channel.on_request(packet, *mad::decode_header(packet.bytes));
      }
    };
    channel.set_directory({[&port] { return port.guid; },
                           [&network](Guid guid) -> std::variant<Lid, PeerFailure> {
                             for (const sim::Port* other : network.host_ports()) {
                               if (other->guid == guid) return other->lid();
                             }
                             return PeerFailure::unsupported;
                           }});
  }

  sm::PeerReply call(const sim::Port& to, const std::string& body, Topic topic = Topic::state) {
    std::optional<sm::PeerReply> reply;
    channel.call(to.guid, topic, body, [&](sm::PeerReply given) { reply = std::move(given); });
    EXPECT_TRUE(network.run_until([&] { return reply.has_value(); }, 10min));
    return *reply;
  }

  sim::Network& network;
  sim::Process process;
  sm::PeerSeal seal;
  mad::Window window{seal, process};
  sm::PeerChannel channel{seal, window, std::uint64_t{network.next_id()} << 32};
  std::vector<std::string> served;
  Duration serving_time{};
  sm::Registration registration =
      channel.serve(Topic::state, [this](Guid, const std::string& body, sm::Respond respond) {
        served.push_back(body);
        process.at(process.now() + serving_time, [=] { respond({body.rbegin(), body.rend()}); });
      });
};

struct Peers : testing::Test, Bed {
  Peers() : Bed{"fat2 2 1 2"} {
    up();
    sm.kill();
  }

  sim::Port& host(std::size_t number) { return *network.host_ports().at(number); }

  // Sends these packets again, from the port that first sent them.
  void replay(const std::vector<sim::Datagram>& datagrams) {
    sim::Process thief{network, host(0)};
    for (const sim::Datagram& datagram : datagrams) {
      thief.send({.lid = datagram.destination, .queue_pair = 1}, datagram.message.bytes, 100ms);
      network.run_for(200ms);
    }
  }
};

std::string noise(std::size_t size) {
  std::minstd_rand dice{size};
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(dice() >> 8);
  return bytes;
}

TEST_F(Peers, DeliverEachBodyOnceThoughPacketsAreLostRepeatedAndLate) {
  PeerEnd caller{network, host(0), site_keys};
  const PeerEnd server{network, host(3), site_keys};
  network.faults = {.loss = 0.03, .duplication = 0.05, .delay = 0.05};
  std::vector<std::string> bodies;
  for (const std::size_t size : {0, 1, 128, 129, 249, 5000}) {
    const std::string& body = bodies.emplace_back(noise(size));
    const sm::PeerReply reply = caller.call(host(3), body);
    EXPECT_EQ(reply.failure, std::nullopt) << size;
    EXPECT_EQ(reply.body, std::string(body.rbegin(), body.rend()));
  }
  EXPECT_EQ(server.served, bodies);
}

TEST_F(Peers, SayWhyACallFailed) {
  PeerEnd caller{network, host(0), {}};
  PeerEnd server{network, host(3), {}};
  EXPECT_EQ(caller.call(host(1), "no program").failure, PeerFailure::unsupported);
  EXPECT_EQ(caller.call(host(3), "not served", Topic::view).failure, PeerFailure::refused);
  EXPECT_EQ(caller.call(host(3), std::string(sm::longest_peer_body + 1, 'x')).failure,
            PeerFailure::too_large);
  EXPECT_THAT(server.served, testing::IsEmpty());
  server.serving_time = 4s;
  EXPECT_EQ(caller.call(host(3), "slow").body, "wols");
  server.process.pause();
  EXPECT_EQ(caller.call(host(3), "frozen").failure, PeerFailure::silent);
}

TEST_F(Peers, APortWithBothKeysButNotTheSecretReadsAndChangesNothing) {
  PeerEnd server{network, host(3), site_keys};
  config::Keys guessed = site_keys;
  guessed.secret += '!';
  for (const config::Keys& keys : {fabric_keys, guessed, config::Keys{}}) {
    PeerEnd tenant{network, host(1), keys};
    EXPECT_EQ(tenant.call(host(3), "add me").failure, PeerFailure::untrusted);
    EXPECT_EQ(server.call(host(1), "the policy").failure, PeerFailure::untrusted);
    EXPECT_THAT(tenant.served, testing::IsEmpty());
  }
  EXPECT_THAT(server.served, testing::IsEmpty());
}

TEST_F(Peers, AnOrdinaryQueuePairOnAnSmsHostIsNotServed) {
  PeerEnd caller{network, host(0), {}};
  const PeerEnd server{network, host(3), {}};
  unsigned responses = 0;
  network.tap = [&](const sim::Port&, sim::Datagram& datagram) {
    responses += datagram.message.is_response() ? 1 : 0;
    datagram.source_qp = 77;
    return true;
  };
  EXPECT_EQ(caller.call(host(3), "add me").failure, PeerFailure::silent);
  EXPECT_EQ(responses, 0U);
  network.tap = {};
  EXPECT_EQ(caller.call(host(3), "root").body, "toor");
}

// Whoever has the M_Key can route other ports' packets through its own.
TEST_F(Peers, CapturedPacketsShowNothingAndAreRefusedWhenReplayedOrAltered) {
  PeerEnd caller{network, host(0), site_keys};
  auto server = std::make_unique<PeerEnd>(network, host(3), site_keys);
  std::vector<sim::Datagram> captured;
  network.tap = [&](const sim::Port&, sim::Datagram& datagram) {
    const std::string text{datagram.message.bytes.begin(), datagram.message.bytes.end()};
    for (const char* word : {"undrain", "niardnu", "secret"}) {
      EXPECT_EQ(text.find(word), std::string::npos) << word;
    }
    if (!datagram.message.is_response()) captured.push_back(datagram);
    return true;
  };
  ASSERT_EQ(caller.call(host(3), "undrain").body, "niardnu");
  network.tap = {};

  replay(captured);
  network.run_for(1min);
  replay(captured);
  EXPECT_EQ(caller.call(host(3), "live").body, "evil");
  EXPECT_THAT(server->served, testing::ElementsAre("undrain", "live"));

  server.reset();
  server = std::make_unique<PeerEnd>(network, host(3), site_keys);
  replay(captured);
  EXPECT_EQ(caller.call(host(3), "after a restart").failure, std::nullopt);
  network.tap = [](const sim::Port&, sim::Datagram& datagram) {
    datagram.message.bytes.at(100) ^= 1;
    return true;
  };
  EXPECT_EQ(caller.call(host(3), "altered").failure, PeerFailure::untrusted);
  EXPECT_THAT(server->served, testing::ElementsAre("after a restart"));
}

}  // namespace
}  // namespace weft::scenario
