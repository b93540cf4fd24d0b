// Posts work and reaps completions. After its constructor it allocates nothing: work requests are
// built once, and posted in chains with only the last one signalled.
#pragma once

#include <atomic>
#include <vector>

#include "tools/perf/connection.hpp"

namespace weft::perf {

class Pump {
 public:
  Pump(const Connection& connection, const Test& test, Channel& channel);

  [[nodiscard]] unsigned lanes() const { return static_cast<unsigned>(lanes_.size()); }
  [[nodiscard]] std::uint64_t posted(unsigned lane) const { return lanes_[lane].posted; }
  [[nodiscard]] std::uint64_t received(unsigned lane) const { return lanes_[lane].received; }
  // How many more messages the send queue has room for.
  [[nodiscard]] unsigned room(unsigned lane) const {
    return test_.depth - static_cast<unsigned>(lanes_[lane].posted - lanes_[lane].completed);
  }
  // Whether the peer has posted receives for so many more. iWARP hangs up on a send without one.
  [[nodiscard]] bool has_credit(unsigned lane, unsigned count) const;

  void post(unsigned lane, unsigned count, bool signalled = true);
  void set_operands(unsigned lane, unsigned message, std::uint64_t compare_or_add,
                    std::uint64_t swap);
  // As many as the test is deep.
  void post_receives(unsigned lane);
  // Replaces the receives that have been used.
  void replenish(unsigned lane);
  // Tells the peer of them.
  void give_credit(unsigned lane);

  // Reads a byte on each lane, and waits for all that was posted. Only a read proves that earlier
  // data has arrived: iWARP completes a write as soon as TCP has taken it.
  void fence();

  // True if anything completed. Throws Error if work failed, if nothing has happened for too long,
  // or if the peer has gone.
  bool reap();
  template <typename Condition>
  void reap_until(Condition done) {
    while (!done()) reap();
  }
  // For progress that no completion shows.
  void note_progress() { progressed_ = true; }
  // As of the last look, which reap() takes now and then.
  [[nodiscard]] bool peer_has_spoken() const { return peer_has_spoken_; }

 private:
  enum class Work : std::uint8_t { message, receive, credit, fence };

  struct Lane {
    ibv_qp* pair{};
    std::vector<ibv_sge> sources, sinks;
    std::vector<ibv_send_wr> sends;  // linked in a ring
    std::vector<ibv_recv_wr> receives;
    unsigned next{};
    unsigned unsignalled{};
    std::uint64_t posted{}, completed{}, received{}, replaced{};
    bool credit_on_its_way{};
    bool fencing{};
  };

  static std::uint64_t tag(Work work, unsigned lane, unsigned count = 0) {
    return std::uint64_t{count} << 16 | lane << 8 | raw(work);
  }

  [[nodiscard]] ibv_sge piece(std::size_t offset, std::uint32_t length) const;
  void build_requests(unsigned lane);
  void post_byte(Work work, unsigned lane, std::size_t local, std::size_t remote);
  void submit(unsigned lane, ibv_send_wr& first);
  void account(const ibv_wc& completion);
  void look_around();
  [[noreturn]] void fail(const ibv_wc& completion);
  [[nodiscard]] std::string both_ends() const;

  const Connection& connection_;
  Test test_;
  Channel& channel_;
  std::vector<Lane> lanes_;
  unsigned polls_{};
  bool progressed_{};
  bool peer_has_spoken_{};
  Time last_progress_;
  Time next_look_;
};

// A byte that the adapter writes behind the compiler's back.
inline std::uint8_t peek(std::uint8_t& byte) {
  return std::atomic_ref{byte}.load(std::memory_order_acquire);
}

}  // namespace weft::perf
