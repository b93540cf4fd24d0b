// How the window chooses its timeouts, and learns them from the responses.
#include <algorithm>

#include "mad/smp.hpp"
#include "mad/window.hpp"

namespace weft::mad {
namespace {

// A bit for each kind of request that switches are known to take long over, and 0 for the others.
unsigned slow_kind_of(const Header& request) {
  constexpr std::uint32_t all_ports = 0x3'0000;
  if (!request.is_smp()) return 0;
  if (request.attribute == raw(Attribute::port_info) && (request.modifier & 0xFF) == 0) {
    return request.method == Method::set ? 1 : 2;
  }
  const bool optimized =
      request.attribute == IB_ATTR_SLVL_TABLE && (request.modifier & all_ports) != 0;
  return optimized ? 4 : 0;
}

}  // namespace

bool Window::is_slow(const Target& target) const {
  return target.agent->pace.service() > limits_.timeout / 2;
}

Duration Window::usual_wait(const Job& job) const {
  // With no retries, the timeout is the caller's own measure of what is too late.
  if (limits_.retries == 0) return limits_.timeout;
  // What an urgent request passes through is the agent of another SM's port.
  const bool meets_agent = job.is_served() || job.is(Priority::urgent);
  return std::max(limits_.timeout,
                  meets_agent ? job.target->agent->pace.service() * 3 / 2 : Duration{});
}

// The first retry comes soon, in case the packet was lost. The next ones come later, in case the
// agent is slow, and the last only when even a slow agent would have answered.
Duration Window::wait_for(const Job& job) const {
  const Duration usual = usual_wait(job);
  if (job.request.wait > Duration{}) {
    const bool is_awaited = job.request.behind != 0 && is_slow(*job.target);
    return is_awaited ? std::max(job.request.wait, usual) : job.request.wait;
  }
  if (job.request.once || job.is(Priority::urgent) || limits_.retries == 0) return usual;

  if (job.silent_tries == std::min(2U, limits_.retries)) {
    const Duration allowance =
        job.is_served() ? job.target->agent->pace.allowance(job.silent_since) : slow_answer;
    return std::max(usual, job.silent_since + allowance - job.sent);
  }
  if (job.silent_tries == 1) return std::max(usual, 2 * limits_.timeout);
  const bool may_take_long = (slow_kind_of(job.header) & ~job.target->agent->quick_at) != 0;
  return job.tries == 0 && may_take_long ? std::max(usual, slow_answer) : usual;
}

// After this time the packet has left every queue on the way, so it is lost or at its agent.
Duration Window::overdue_after(const Job& job) const {
  if (!job.header.is_smp()) return limits_.timeout;
  return std::max(brief_wait(),
                  job.is_served() ? 3 * job.target->agent->pace.service() : Duration{});
}

// The kernel's timeout for this try. A longer one lets slower agents be heard, but a try that is
// never answered holds one of the kernel's slots for all that time.
Duration Window::patience_for(const Job& job, Duration wait, Try& attempt) {
  constexpr unsigned most_patient_probes = 40;
  constexpr unsigned most_very_patient_probes = 4;
  // For a slow switch whose queue is kept full by the probes of all its cables.
  constexpr Duration very_long = 12s;
  const auto allot = [&](unsigned& count, unsigned most, Duration longer) {
    if (count >= most) return wait;
    attempt.allotment = &++count;
    return std::max(wait, longer);
  };
  if (job.request.once && attempt.probe) {
    if (!attempt.background) return allot(patient_probes_, most_patient_probes, slow_answer);
    if (wait < slow_answer) return wait;
    return allot(very_patient_probes_, most_very_patient_probes, very_long);
  }
  if (limits_.retries == 0 || (job.request.once && !job.header.is_smp())) return wait;
  if (job.is(Priority::urgent) && job.request.passes_through) {
    return wait * (limits_.retries + 1 - job.silent_tries);
  }

  const Target& target = *job.target;
  const bool is_lossy = job.pool->lost >= job.pool->cap / 4;
  if (is_lossy && !is_slow(target)) return wait;
  const Duration allowance =
      job.is_served() ? target.agent->pace.allowance(job.silent_since) : slow_answer;
  const Duration left = std::max(wait, job.silent_since + allowance - job.sent);
  const bool is_queued =
      job.tries == 0 && job.is_served() && (target.load > 1 || job.request.apart);
  return left + usual_wait(job) + (is_queued ? slow_answer : Duration{});
}

void Window::learn(const Try& attempt, const Header& header, Bytes bytes) {
  const Time now = executor_.now();
  // After a stall of our own, the clock says nothing about the agent.
  const bool is_timed = attempt.sent >= woken_ && now - limits_.timeout / 2 <= alarm_due_;
  const bool has_data = header.is_smp() && header.status == 0 && bytes.size() >= mad_size;
  const Duration round_trip = now - attempt.sent;
  if (is_smp(*attempt.pool) && is_timed && round_trip <= limits_.timeout / 2) {
    congestion_.on_answer(now, round_trip, attempt.pool->has_turns(), limits_.in_flight);
  }

  Target& target = *attempt.target;
  if (attempt.order != 0) {
    const Duration service = now - std::max(attempt.sent, target.agent->heard);
    if (is_timed) target.agent->pace.note_service(service);
    if (has_data && header.attribute == raw(Attribute::port_info)) {
      target.agent->pace.note_stated(get<unsigned>(smp_data(bytes), IB_PORT_RESP_TIME_VAL_F));
    }
    target.agent->heard = now;
    target.agent->has_answered = true;
    target.agent->last_answered = std::max(target.agent->last_answered, attempt.order);
    const auto left_to_serve =
        static_cast<Duration::rep>(target.agent->sent - target.agent->last_answered);
    target.agent->busy_until =
        is_slow(target) ? now + target.agent->pace.service() * left_to_serve : now;
  }

  if (!attempt.probe || !has_data) return;
  AgentState& far = attempt.pool->agents[get<std::uint64_t>(smp_data(bytes), IB_NODE_GUID_F)];
  far.has_answered = true;
  if (!is_timed || round_trip <= limits_.timeout / 2) return;
  if (attempt.order == 0) far.pace.note_service(round_trip);
  // Any probe that has gone unanswered meanwhile may be waiting at this same agent.
  far.pace.note_crowd(now, static_cast<unsigned>(unanswered_probes_ - attempt.unanswered_probes));
}

void Window::note_quick(const Job& job) {
  const unsigned kind = slow_kind_of(job.header);
  if (kind == 0) return;
  const bool was_quick = job.tries == 1 && executor_.now() - job.sent <= limits_.timeout / 2;
  if (was_quick) job.target->agent->quick_at |= kind;
  if (is_slow(*job.target) && !was_quick) job.target->agent->quick_at &= ~kind;
}

}  // namespace weft::mad
