// One daemon's part in spreading the records round a cluster. It is told the time and what happens,
// and says what to send.
//
// A host gives each new record of its own the next sequence number. Each daemon sends a neighbour
// only the records that it is not known to have, so a record crosses a cable once each way at most.
// When there are none, an empty message every few seconds shows that the neighbour still answers.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cluster/records.hpp"

namespace weft::cluster {

class Exchange {
 public:
  struct Message {
    Guid from{};  // a local port
    Guid to{};
    std::string body;
  };

  Exchange(std::string host_name, WallTime started);

  // Takes what was stored when the port was last served, `elapsed` ago. Call it before observe()
  // first has that port.
  void restore(Guid port, const Records& stored, Duration elapsed, Time now);
  // All the local ports, as port_as_seen() gives them. Call it a few times a second.
  void observe(std::vector<PortRecord> ports, Time now, WallTime wall);

  // Each must be followed by on_sent(), and until then its port gives no other.
  [[nodiscard]] std::vector<Message> take_due(Time now);
  void on_sent(const Message& message, Contact result, Time now);
  // Ignores what does not come from the far end of that port's own cable.
  void on_message(Guid port, Guid from, std::string_view body, Time now);

  // Asks the hosts of these ports to forget what they have lost. False if too many such requests
  // already wait for hosts that are away.
  bool forget(std::span<const Guid> ports, Time now);

  // Empty unless this host is in a cluster.
  [[nodiscard]] Records records(Time now) const;
  [[nodiscard]] const PortRecord* own_port(Guid port) const;
  // Its cable is gone for good.
  [[nodiscard]] bool is_retired(Guid port) const;
  // Grows when records() changes in more than its ages and sequence numbers.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

 private:
  // A sequence number, and whether the copy is current: one restored from a file is not, and a
  // neighbour's copy of the same record is then news.
  using Version = std::pair<std::uint64_t, bool>;
  using Versions = std::map<Guid, Version>;

  struct Held {
    HostRecord host;
    Time issued;
    Time received;
  };

  struct Neighbour {
    Guid port{};
    std::optional<SmState> sm;
    std::uint64_t own_start{}, far_start{};
    Versions has;
    std::optional<Versions> in_flight;
    Time next_message;
    unsigned failures{};
  };

  [[nodiscard]] bool is_in_a_cluster() const;
  void issue(HostRecord record, Time now);
  void take(const AgedRecord& record, Time now);
  void set_contact(Guid port, Contact contact, Time now);
  void follow_neighbours(Time now);
  void tidy(Time now);
  [[nodiscard]] std::string body_for(Neighbour& neighbour, Time now) const;

  std::uint64_t last_start_;
  HostRecord own_;
  Time issued_;
  std::vector<PortRecord> restored_;
  std::map<Guid, Held> held_;             // by host id
  std::map<Guid, Neighbour> neighbours_;  // by local port
  std::uint64_t revision_{};
  std::uint64_t tidied_revision_{};
  Time next_tidy_;
};

}  // namespace weft::cluster
