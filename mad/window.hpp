// The request window keeps many MADs in flight, but only a few at each target, because VL15 has no
// flow control and a switch drops the SMPs that it has no room for. It retries requests and matches
// responses to them, and discards late, duplicate, short and foreign responses.
//
// Two limits apply. A try counts against the window until it is answered or overdue. It also takes
// one of the kernel's slots until it is answered or the kernel times it out, which is much later,
// so that a slow agent's response still arrives. The window stays below the kernel's cap, beyond
// which the kernel would queue every send, urgent or not.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/executor.hpp"
#include "ib/directed_path.hpp"
#include "mad/header.hpp"
#include "mad/pace.hpp"
#include "mad/transport.hpp"

namespace weft::mad {

struct Agent;

struct Request {
  Address to;
  Mad mad{};               // the window fills in the transaction id
  std::uint64_t target{};  // the same for all requests that load one agent, such as its node GUID
  // The target only forwards it, so a timeout says nothing about the target.
  bool passes_through{};
  // Never retried, and a timeout says nothing about the target. For example, the response to a Set
  // of PortState Down may be lost with the link.
  bool once{};
  // With `once`: how long to wait, if not the usual timeout.
  Duration wait{};
  // With `passes_through`: the target that is expected to answer, if one is.
  std::uint64_t behind{};
  // Waits in a second queue of its target, as the agent may well drop it.
  bool apart{};
  // Goes before the requests that wait for its target, as it may open up more work.
  bool ahead{};
};

// The same request with no retries. With no `wait`, it gets the usual timeout.
inline Request single_try(Request request, Duration wait = {}) {
  request.once = true;
  request.wait = wait;
  return request;
}

struct Reply {
  bool answered{};
  std::uint16_t status{};
  Bytes bytes;  // valid during the call; a whole MAD, unless it is an SA's RMPP message
  // This request timed out, although its target answers others.
  bool dropped{};

  [[nodiscard]] bool ok() const { return answered && status == 0; }
  // Answered with any status but Busy, so that asking again would change nothing.
  [[nodiscard]] bool is_final() const { return answered && (status & mad::status::busy) == 0; }
};

using ReplyHandler = std::function<void(const Reply&)>;

struct WindowLimits {
  unsigned in_flight = 64;  // the most that the window grows to
  unsigned per_target = 2;
  Duration timeout = 200ms;  // before the first retry, for an agent that has been quick
  unsigned retries = 3;
};

struct WindowCounters {
  std::uint64_t sent{}, sets{}, retried{}, unanswered{}, stray{};
};

enum class Priority {
  normal,
  urgent,      // waits for no others; for a handful only
  background,  // takes only room that is spare, and at most half of it
};

class Window {
 public:
  Window(Transport& transport, Executor& executor, WindowLimits limits = {});

  // True if the packet was a response, or a request that the kernel timed out, awaited or not.
  bool on_packet(const Packet& packet);

  void set_limits(WindowLimits limits) { limits_ = limits; }
  [[nodiscard]] const WindowLimits& limits() const { return limits_; }
  // How many SMPs may be in flight at present.
  [[nodiscard]] unsigned size() const { return congestion_.size(limits_.in_flight); }
  // The time within which a healthy agent answers an SMP.
  [[nodiscard]] Duration brief_wait() const { return congestion_.brief_wait(limits_.timeout); }
  [[nodiscard]] const WindowCounters& counters() const { return counters_; }
  [[nodiscard]] Executor& executor() const { return executor_; }

 private:
  friend class Batch;

  // Each try has its own transaction id, as the kernel refuses one that is still in flight. The ids
  // of one request share a serial number, so a late reply to an earlier try still counts.
  static constexpr unsigned try_bits = 4;
  static constexpr unsigned most_tries = 1U << try_bits;

  struct Owner {
    std::size_t pending{};
    Task after_each_reply, then;
    Priority priority{};
    bool gone{};
  };

  struct Pool;
  struct Target;

  struct Job {
    Request request;
    ReplyHandler handler, late;
    std::shared_ptr<Owner> owner;
    Header header;
    Pool* pool{};
    Target* target{};
    Time deadline = Time::max();  // none while a retry waits for room
    Time sent{}, silent_since{};
    std::uint64_t order{}, answers_before{};
    unsigned tries{};
    unsigned silent_tries{};  // in a row, during which the target answered nothing at all
    unsigned stalls{};        // of this process, for which its deadline was put off
    bool loads_target{};
    bool is_held{};  // the transport did not let its last try out
    bool follows{};  // its retry waits for the outcome of the target's leader
    bool checked{};  // the target has been sent a Get(NodeInfo), to see if it is alive

    [[nodiscard]] bool is(Priority priority) const { return owner->priority == priority; }
    // Whether it is the target's own agent that answers.
    [[nodiscard]] bool is_served() const { return !request.passes_through || request.behind != 0; }
    [[nodiscard]] std::uint32_t kind() const { return header.attribute << 8 | raw(header.method); }
  };

  // What is known of the agent that serves a target's requests.
  struct AgentState {
    AgentPace pace;
    Time heard{};
    Time busy_until{};  // a slow agent still works through retries that are no longer needed
    std::uint64_t sent{}, last_answered{};
    unsigned quick_at{};  // the kinds of slow attribute that it has answered quickly, as bits
    bool has_answered{};  // anything, a probe too
  };

  // One queue of requests for an agent.
  struct Target {
    AgentState* agent{};
    std::list<Job> waiting;
    std::uint64_t answers{};
    std::map<std::uint32_t, unsigned> drops;  // failures in a row, by kind of request
    std::uint32_t leader{};          // the only job that is retried while the target is silent
    unsigned load{}, served_load{};  // all its jobs in flight, and those that its agent serves
    bool in_turn{}, in_spare_turn{}, rests{};
    bool in_doubt{};  // something has been overdue since its last answer

    // Whether its next job would only queue at the agent, behind one that is in flight.
    [[nodiscard]] bool would_queue() const {
      return served_load > 0 && waiting.front().is_served();
    }
  };

  // A packet whose reply the kernel awaits.
  struct Try {
    Pool* pool{};
    Target* target{};
    Time sent{}, overdue{}, expires{};
    std::uint64_t order{};  // among those that the target serves; 0 if it only passes this on
    std::uint64_t unanswered_probes{};  // as of when it was sent
    ReplyHandler late;
    bool in_window{}, background{}, probe{};
    bool counts_as_loss{};  // if it is overdue, the window shrinks
    bool lost{};            // a later try has been answered
    unsigned* allotment{};  // which of the counts of patient probes it is in
  };

  // The requests that share one of the kernel's caps.
  struct Pool {
    unsigned cap{};
    unsigned awaited{}, lost{}, in_window{}, in_background{};
    std::unordered_map<std::uint64_t, AgentState> agents;
    std::unordered_map<std::uint64_t, Target> targets, targets_apart;
    // Targets with a job waiting and room for it. Those whose job would only queue at the agent
    // get what room the others leave.
    std::deque<Target*> turns, spare_turns;
    std::vector<Target*> resting;  // until their busy_until
    std::deque<std::uint32_t> urgent, retries;
    std::deque<Job> background;

    [[nodiscard]] bool has_turns() const { return !turns.empty() || !spare_turns.empty(); }
  };

  // Scheduling, in window.cpp.
  void submit(Job&& job);
  [[nodiscard]] bool has_room(const Target& target) const;
  void offer_turn(Pool& pool, Target& target);
  void fill(Pool& pool);
  void take_turn(Pool& pool);
  std::uint32_t admit(Job&& job);
  std::uint32_t next_serial();
  void transmit(std::uint32_t serial);
  void check_liveness(Job& job);
  // False if the transport holds it back for now, which it says with `operation_in_progress`.
  bool send(std::uint32_t transaction, Request& request, Try attempt, Duration patience);
  void unload(Job& job);
  void finish(std::uint32_t serial, const Reply& reply);
  static void deliver(const Job& job, const Reply& reply);
  [[nodiscard]] bool is_smp(const Pool& pool) const { return &pool == pools_.data(); }

  // Timeouts, in window_waits.cpp.
  [[nodiscard]] bool is_slow(const Target& target) const;
  [[nodiscard]] Duration usual_wait(const Job& job) const;
  [[nodiscard]] Duration wait_for(const Job& job) const;
  [[nodiscard]] Duration overdue_after(const Job& job) const;
  Duration patience_for(const Job& job, Duration wait, Try& attempt);
  void learn(const Try& attempt, const Header& header, Bytes bytes);
  void note_quick(const Job& job);

  // Responses and retries, in window_outcomes.cpp.
  void on_response(const Header& header, Bytes bytes);
  static void leave_window(Try& attempt);
  static void release(Try& attempt);
  void wake_by(Time when);
  void on_alarm();
  void put_off_deadlines();
  void on_overdue(std::uint32_t serial, Try& attempt);
  void on_timeout(std::uint32_t serial, bool kernel_timed_out);
  bool keeps_waiting(std::uint32_t serial, Job& job);
  void give_up(std::uint32_t serial, bool alive);

  // Links that are down on a directed route, in window_path_check.cpp.
  void suspect_path(const Job& job);
  void check_path(const Agent& far, std::uint8_t hop);
  void fail_all_behind(const DirectedPath& cut);

  Transport& transport_;
  Executor& executor_;
  WindowLimits limits_;
  WindowCounters counters_;
  Congestion congestion_;
  // SMPs, the SA's class, and all others, for which the kernel has no cap.
  std::array<Pool, 3> pools_{{{.cap = 128}, {.cap = 16}, {.cap = 1024}}};
  std::map<std::uint32_t, Job> jobs_;   // that have been started, by serial number
  std::map<std::uint32_t, Try> tries_;  // by transaction id
  std::uint32_t last_serial_{};
  std::uint64_t unanswered_probes_{};
  unsigned patient_probes_{}, very_patient_probes_{};
  Alarm alarm_;
  Time alarm_due_ = Time::max();
  Time woken_{};            // when the process last ran again after a stall
  Time next_path_check_{};  // never, while one is under way
  bool in_grace_{};
};

// A set of requests with one owner. Destroying it, even from a handler, drops those that are
// pending, and no handler runs after that. No handler runs inside ask() or then().
class Batch {
 public:
  explicit Batch(Window& window, Priority priority = Priority::normal);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch();

  // For a request that is sent once, `late` gets an answer that comes when the wait is over. It
  // runs even if the batch is gone by then.
  void ask(const Request& request, ReplyHandler handler, ReplyHandler late = {});
  // Runs once, when every request has been handled, those that handlers added too.
  void then(Task task);
  // For an owner that builds its requests as they are needed. Runs after each handler.
  void after_each_reply(Task task) { owner_->after_each_reply = std::move(task); }
  // False while enough requests wait to keep the window full.
  [[nodiscard]] bool wants_more() const;
  // Drops all that is pending, and leaves the batch as new.
  void cancel();
  [[nodiscard]] std::size_t pending() const { return owner_->pending; }

 private:
  Window& window_;
  std::shared_ptr<Window::Owner> owner_;
};

}  // namespace weft::mad
