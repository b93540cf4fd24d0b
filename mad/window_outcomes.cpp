// How the window handles responses and timeouts.
#include <algorithm>
#include <utility>

#include "mad/smp.hpp"
#include "mad/window.hpp"

namespace weft::mad {
namespace {

bool answers(const Header& response, std::size_t size, const Header& asked) {
  constexpr std::size_t empty_table_size = 56;
  // In PortInfo this bit only says that we know extended speeds, and a device may clear it.
  constexpr std::uint32_t top_bit = 1U << 31;
  const std::uint32_t ignored = asked.attribute == raw(Attribute::port_info) ? top_bit : 0;
  if (asked.is_smp() && ((response.modifier ^ asked.modifier) & ~ignored) != 0) return false;
  const bool table = response.management_class == Class::administration;
  // A redirection is a ClassPortInfo, whatever was asked for.
  const bool redirects = !asked.is_smp() && (response.status & status::redirect) != 0 &&
                         response.attribute == CLASS_PORT_INFO;
  return response.management_class == asked.management_class &&
         (response.attribute == asked.attribute || redirects) &&
         size >= (table ? empty_table_size : mad_size);
}

}  // namespace

bool Window::on_packet(const Packet& packet) {
  const auto header = decode_header(packet.bytes);
  if (!header) return packet.undelivered;
  if (!packet.undelivered) {
    if (header->is_response()) on_response(*header, packet.bytes);
    return header->is_response();
  }
  // The kernel owns the top half of the id.
  const auto transaction = static_cast<std::uint32_t>(header->transaction);
  auto awaited =
      header->is_response() ? decltype(tries_)::node_type{} : tries_.extract(transaction);
  if (!awaited) return true;
  const std::uint32_t serial = transaction >> try_bits;
  Try& attempt = awaited.mapped();
  if (attempt.in_window && executor_.now() >= attempt.overdue) on_overdue(serial, attempt);
  release(attempt);
  const auto job = jobs_.find(serial);
  if (job != jobs_.end() && job->second.tries == transaction % most_tries + 1 &&
      job->second.deadline != Time::max()) {
    on_timeout(serial, true);
  }
  fill(*attempt.pool);
  return true;
}

void Window::on_response(const Header& header, Bytes bytes) {
  const auto transaction = static_cast<std::uint32_t>(header.transaction);
  const std::uint32_t serial = transaction >> try_bits;
  const auto found = jobs_.find(serial);
  Job* job = found != jobs_.end() && found->second.tries > 0 ? &found->second : nullptr;
  const bool fits = job != nullptr && answers(header, bytes.size(), job->header);
  auto awaited = tries_.extract(transaction);
  if (!fits && (job != nullptr || !awaited)) ++counters_.stray;

  if (awaited) {
    Try& attempt = awaited.mapped();
    if (attempt.counts_as_loss && !attempt.in_window) congestion_.on_false_loss();
    release(attempt);
    if (fits || job == nullptr) learn(attempt, header, bytes);
  }
  // Even an answer that nobody waits for any more is a sign of life.
  if (fits || (awaited && job == nullptr)) {
    Target& target = fits ? *job->target : *awaited.mapped().target;
    ++target.answers;
    target.leader = 0;
    target.in_doubt = false;
  }

  const Reply reply{.answered = true, .status = header.status, .bytes = bytes};
  // After a Busy status the request stays pending, and its timeout sends it again.
  if (fits && (reply.is_final() || job->tries > limits_.retries || job->request.once)) {
    for (auto at = tries_.lower_bound(serial << try_bits);
         at != tries_.end() && at->first < transaction; ++at) {
      at->second.pool->lost += std::exchange(at->second.lost, true) ? 0 : 1;
    }
    note_quick(*job);
    job->target->drops.erase(job->kind());
    return finish(serial, reply);
  }
  if (!awaited) return;
  const Try& attempt = awaited.mapped();
  offer_turn(*attempt.pool, *attempt.target);
  fill(*attempt.pool);
  if (attempt.late && bytes.size() >= mad_size) attempt.late(reply);
}

void Window::leave_window(Try& attempt) {
  if (!std::exchange(attempt.in_window, false)) return;
  --attempt.pool->in_window;
  attempt.pool->in_background -= attempt.background ? 1 : 0;
}

void Window::release(Try& attempt) {
  leave_window(attempt);
  --attempt.pool->awaited;
  attempt.pool->lost -= attempt.lost ? 1 : 0;
  if (attempt.allotment != nullptr) --*attempt.allotment;
}

void Window::wake_by(Time when) {
  if (when >= alarm_due_) return;
  alarm_due_ = when;
  alarm_.set(std::max(when - executor_.now(), Duration{}), [this] { on_alarm(); });
}

// The kernel's caps keep the tries few, so a scan of them all costs less than a timer for each.
void Window::on_alarm() {
  const Time now = executor_.now();
  const bool stalled = now - std::exchange(alarm_due_, Time::max()) > brief_wait();
  if (stalled) {
    woken_ = now;
    put_off_deadlines();
  }
  // The answers may have come while the process did not run, so they are read first.
  in_grace_ = stalled && !in_grace_;
  if (in_grace_) return wake_by(now + 2ms);

  for (auto at = tries_.begin(); at != tries_.end();) {
    Try& attempt = at->second;
    if (attempt.in_window && attempt.overdue <= now) on_overdue(at->first >> try_bits, attempt);
    const bool expired = attempt.expires <= now;
    if (expired) release(attempt);
    at = expired ? tries_.erase(at) : std::next(at);
  }
  for (Pool& pool : pools_) {
    for (Target* target : std::exchange(pool.resting, {})) {
      target->rests = false;
      offer_turn(pool, *target);
    }
  }
  std::vector<std::uint32_t> due;
  for (const auto& [serial, job] : jobs_) {
    if (job.deadline <= now) due.push_back(serial);
  }
  for (const std::uint32_t serial : due) {
    if (jobs_.contains(serial)) on_timeout(serial, false);
  }
  for (Pool& pool : pools_) fill(pool);

  Time next = Time::max();
  for (const auto& [serial, job] : jobs_) next = std::min(next, job.deadline);
  for (const auto& [transaction, attempt] : tries_) {
    next = std::min(next, attempt.in_window ? attempt.overdue : attempt.expires);
  }
  wake_by(next);
}

// Time in which this process did not run is no evidence against a device, whose answer may be
// waiting to be read. The kernel did run, so it still ends a try that nobody has answered.
void Window::put_off_deadlines() {
  constexpr unsigned most_stalls = 16;
  const Time soonest = executor_.now() + brief_wait();
  for (auto& [serial, job] : jobs_) {
    if (job.deadline < soonest && !job.is_held && job.stalls++ < most_stalls) {
      job.deadline = soonest;
    }
  }
}

void Window::on_overdue(std::uint32_t serial, Try& attempt) {
  leave_window(attempt);
  unanswered_probes_ += attempt.probe ? 1 : 0;
  // A dead device counts as one loss, however much is sent to it.
  attempt.counts_as_loss = attempt.counts_as_loss && !std::exchange(attempt.target->in_doubt, true);
  if (attempt.counts_as_loss) congestion_.on_loss(executor_.now(), attempt.sent, limits_.in_flight);
  // Probes of silent neighbours must not hold up those by the switch's other ports.
  const auto found = jobs_.find(serial);
  if (found == jobs_.end() || !found->second.request.passes_through) return;
  if (!found->second.is_served() || !is_slow(*attempt.target)) unload(found->second);
}

// Retries would only pile up at an agent that is still working, or that is silent to all.
bool Window::keeps_waiting(std::uint32_t serial, Job& job) {
  const Target& target = *job.target;
  const Time now = executor_.now();
  const bool is_queued_at_agent =
      job.order > target.agent->last_answered && target.agent->heard > job.sent;
  const Time its_turn = std::max(target.agent->heard, target.agent->busy_until) + usual_wait(job);
  job.follows = !job.request.passes_through && !job.is(Priority::urgent) && target.leader != 0 &&
                target.leader != serial;
  if (is_queued_at_agent && its_turn > now) {
    job.deadline = its_turn;
  } else if (job.follows) {
    job.deadline = now + limits_.timeout / 4;
  }
  return job.deadline > now;
}

void Window::on_timeout(std::uint32_t serial, bool kernel_timed_out) {
  Job& job = jobs_.at(serial);
  if (job.owner->gone) return finish(serial, {});
  if (std::exchange(job.is_held, false)) {
    job.deadline = Time::max();
    return (job.is(Priority::urgent) ? job.pool->urgent : job.pool->retries).push_back(serial);
  }
  if (job.request.once) {
    counters_.unanswered += job.request.wait > Duration{} ? 0 : 1;
    return finish(serial, {});
  }
  if (!kernel_timed_out && !job.checked && limits_.retries > 0 && keeps_waiting(serial, job))
    return;

  Target& target = *job.target;
  const bool through = job.request.passes_through;
  const bool alive = !through && target.answers != job.answers_before;
  job.silent_tries = alive ? 0 : job.silent_tries + 1;
  if (job.checked || job.silent_tries > limits_.retries || job.tries >= most_tries) {
    return give_up(serial, alive);
  }
  const bool urgent = job.is(Priority::urgent);
  if (!alive && !through && !urgent && target.leader == 0) target.leader = serial;
  job.deadline = Time::max();
  job.follows = false;
  (urgent ? job.pool->urgent : job.pool->retries).push_back(serial);
  const bool was_quick =
      job.is_served() && !job.request.apart && target.agent->has_answered && !is_slow(target);
  if (was_quick && !alive && !urgent && !kernel_timed_out && job.silent_tries == 1)
    suspect_path(job);
}

// The requests queued for a dead target fail with this one, so that it costs a single timeout.
// Those for a live target fail only if it keeps dropping their attribute and method.
void Window::give_up(std::uint32_t serial, bool alive) {
  constexpr unsigned drops_to_give_up = 3;
  ++counters_.unanswered;
  const Job& job = jobs_.at(serial);
  Target& target = *job.target;
  const Reply silence{.dropped = alive};
  if (job.is(Priority::urgent)) return finish(serial, silence);
  if (job.is_served() && target.answers == job.answers_before) target.agent->pace.forget();
  if (job.request.passes_through) return finish(serial, silence);

  const bool is_dead = !alive && job.header.is_smp();
  const bool drops_kind = !alive || ++target.drops[job.kind()] >= drops_to_give_up;
  const auto fails_too = [&](const Job& other) {
    return other.request.behind == 0 && have_same_path(other.request, job.request) &&
           (is_dead || (drops_kind && other.kind() == job.kind()));
  };
  std::list<Job> failed;
  for (auto at = target.waiting.begin(); at != target.waiting.end();) {
    const auto other = at++;
    if (fails_too(*other)) failed.splice(failed.end(), target.waiting, other);
  }
  std::vector<std::uint32_t> followers;
  for (const auto& [number, other] : jobs_) {
    if (other.target == &target && other.follows && number != serial && fails_too(other)) {
      followers.push_back(number);
    }
  }
  finish(serial, silence);
  for (const std::uint32_t follower : followers) finish(follower, silence);
  for (const Job& waiting : failed) deliver(waiting, silence);
}

}  // namespace weft::mad
