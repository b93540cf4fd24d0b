// The window's scheduling: which request is sent next, and when.
#include "mad/window.hpp"

#include <algorithm>
#include <utility>

#include "mad/smp.hpp"

namespace weft::mad {
namespace {

// How much of the kernel's cap may be in use when a try of each kind is sent. Urgent ones have all.
constexpr unsigned share_of_retries(unsigned cap) { return cap - cap / 10; }
constexpr unsigned share_of_new(unsigned cap) { return cap - cap / 4; }
constexpr unsigned share_of_background(unsigned cap) { return cap / 2; }

}  // namespace

Window::Window(Transport& transport, Executor& executor, WindowLimits limits)
    : transport_{transport}, executor_{executor}, limits_{limits}, alarm_{executor} {}

void Window::submit(Job&& job) {
  job.header = *decode_header(job.request.mad);
  const bool for_sa = job.header.management_class == Class::administration;
  Pool& pool = pools_[job.header.is_smp() ? 0 : for_sa ? 1 : 2];
  const std::uint64_t key = job.request.behind != 0 ? job.request.behind : job.request.target;
  Target& target = (job.request.apart ? pool.targets_apart : pool.targets)[key];
  if (target.agent == nullptr) target.agent = &pool.agents[key];
  job.pool = &pool;
  job.target = &target;
  switch (job.owner->priority) {
    case Priority::urgent: pool.urgent.push_back(admit(std::move(job))); break;
    case Priority::background: pool.background.push_back(std::move(job)); break;
    case Priority::normal:
      const auto place = job.request.ahead ? target.waiting.begin() : target.waiting.end();
      target.waiting.insert(place, std::move(job));
      offer_turn(pool, target);
      break;
  }
  fill(pool);
}

bool Window::has_room(const Target& target) const {
  return target.load < (is_slow(target) ? 1 : limits_.per_target);
}

void Window::offer_turn(Pool& pool, Target& target) {
  if (target.in_turn || target.waiting.empty() || !has_room(target)) return;
  if (is_slow(target) && target.agent->busy_until > executor_.now()) {
    if (!std::exchange(target.rests, true)) pool.resting.push_back(&target);
    return wake_by(target.agent->busy_until);
  }
  if (!target.would_queue()) {
    target.in_turn = true;
    pool.turns.push_back(&target);
  } else if (!std::exchange(target.in_spare_turn, true)) {
    pool.spare_turns.push_back(&target);
  }
}

void Window::fill(Pool& pool) {
  const auto take = [](auto& queue) {
    auto first = std::move(queue.front());
    queue.pop_front();
    return first;
  };
  while (!pool.urgent.empty() && pool.awaited < pool.cap) transmit(take(pool.urgent));
  const unsigned most = is_smp(pool) ? size() : limits_.in_flight;
  while (pool.in_window < most) {
    if (!pool.retries.empty() && pool.awaited < share_of_retries(pool.cap)) {
      transmit(take(pool.retries));
    } else if (pool.has_turns() && pool.awaited < share_of_new(pool.cap)) {
      take_turn(pool);
    } else if (!pool.background.empty() && pool.awaited < share_of_background(pool.cap) &&
               pool.in_background < (most + 1) / 2) {
      Job job = take(pool.background);
      if (!job.owner->gone) transmit(admit(std::move(job)));
    } else {
      return;
    }
  }
}

void Window::take_turn(Pool& pool) {
  const bool is_spare = pool.turns.empty();
  std::deque<Target*>& queue = is_spare ? pool.spare_turns : pool.turns;
  Target& target = *queue.front();
  queue.pop_front();
  (is_spare ? target.in_spare_turn : target.in_turn) = false;
  // It may have stood in both queues. If it is no longer spare, it has been offered more since.
  if (target.waiting.empty() || !has_room(target) || (is_spare && !target.would_queue())) return;
  if (Job& job = target.waiting.front(); !job.owner->gone) {
    job.loads_target = true;
    ++target.load;
    target.served_load += job.is_served() ? 1 : 0;
    transmit(admit(std::move(job)));
  }
  target.waiting.pop_front();
  offer_turn(pool, target);
}

std::uint32_t Window::next_serial() {
  constexpr std::uint32_t serial_count = 1U << (32 - try_bits);
  return last_serial_ = last_serial_ % (serial_count - 1) + 1;
}

std::uint32_t Window::admit(Job&& job) {
  if (job.header.method == Method::set) ++counters_.sets;
  const std::uint32_t serial = next_serial();
  jobs_.emplace_hint(jobs_.end(), serial, std::move(job));
  return serial;
}

void Window::transmit(std::uint32_t serial) {
  // While a retry waited for room, an earlier try may have been answered, or the owner have gone.
  const auto found = jobs_.find(serial);
  if (found == jobs_.end()) return;
  Job& job = found->second;
  if (job.owner->gone) {
    if (job.target->leader == serial) job.target->leader = 0;
    unload(job);
    jobs_.erase(found);
    return;
  }
  Target& target = *job.target;
  const Time now = executor_.now();
  job.sent = now;
  if (job.silent_tries == 0) job.silent_since = now;
  if (job.tries > 0) ++counters_.retried;
  if (job.silent_tries > 0 && job.silent_tries == limits_.retries) check_liveness(job);
  job.answers_before = target.answers;
  job.order = job.is_served() ? ++target.agent->sent : 0;

  Duration wait = wait_for(job);
  // An urgent request or a retry does not wait for a busy agent here, and so has to wait there.
  if (job.is_served() && job.header.is_smp() && limits_.retries > 0 &&
      target.agent->busy_until > now) {
    wait += target.agent->busy_until - now;
    target.agent->busy_until += target.agent->pace.service();
  }
  job.deadline = now + wait;
  const bool through = job.request.passes_through;
  Try attempt{
      .pool = job.pool,
      .target = &target,
      .sent = now,
      .overdue = now + std::min(wait, overdue_after(job)),
      .order = job.order,
      .in_window = !job.is(Priority::urgent),
      .background = job.is(Priority::background),
      .probe = through && job.header.is_smp() && job.header.attribute == raw(Attribute::node_info),
      .counts_as_loss = job.header.is_smp() && !through && !job.request.once &&
                        !job.request.apart && job.tries == 0 && target.agent->has_answered &&
                        !is_slow(target)};
  const Duration patience = patience_for(job, wait, attempt);
  wake_by(attempt.in_window ? attempt.overdue : job.deadline);
  const bool is_permitted =
      send(serial << try_bits | job.tries, job.request, std::move(attempt), patience);
  // A try that never left says nothing about the target, so it does not count.
  job.is_held = !is_permitted && !job.request.once;
  job.tries += job.is_held ? 0 : 1;
  if (!job.is_held) return;
  job.checked = false;
  job.target->agent->sent -= job.is_served() ? 1 : 0;
  job.deadline = now + limits_.timeout / 4;
  wake_by(job.deadline);
}

// An agent may drop one attribute and serve all others. So before it is declared dead, it is asked
// for NodeInfo, which every agent serves.
void Window::check_liveness(Job& job) {
  if (!job.header.is_smp() || job.request.passes_through || job.is(Priority::urgent) ||
      job.header.attribute == raw(Attribute::node_info) || job.pool->awaited + 2 > job.pool->cap) {
    return;
  }
  job.checked = true;
  Request question = job.request;
  encode_header({.management_class = job.header.management_class,
                 .method = Method::get,
                 .attribute = raw(Attribute::node_info)},
                question.mad);
  send(next_serial() << try_bits, question,
       {.pool = job.pool,
        .target = job.target,
        .sent = job.sent,
        .order = ++job.target->agent->sent},
       std::max(slow_answer, usual_wait(job)));
}

bool Window::send(std::uint32_t transaction, Request& request, Try attempt, Duration patience) {
  // The kernel's timer starts after ours, and counts in ticks of up to 10 ms. It hands the request
  // back when it stops waiting, but ibsim may never, so there is a deadline of our own.
  constexpr Duration kernel_lag = 20ms;
  set_transaction(request.mad, transaction);
  const std::error_code error = transport_.send(request.to, request.mad, patience);
  if (error == std::errc::operation_in_progress) return false;
  ++counters_.sent;
  // A send that fails is treated as a lost packet, and retried at the job's deadline.
  const bool failed = static_cast<bool>(error);
  attempt.expires = failed ? attempt.overdue : attempt.sent + patience + kernel_lag;
  attempt.counts_as_loss &= !failed;
  attempt.unanswered_probes = unanswered_probes_;
  Pool& pool = *attempt.pool;
  ++pool.awaited;
  pool.in_window += attempt.in_window ? 1 : 0;
  pool.in_background += attempt.background ? 1 : 0;
  tries_.emplace_hint(tries_.end(), transaction, std::move(attempt));
  return true;
}

void Window::unload(Job& job) {
  if (!std::exchange(job.loads_target, false)) return;
  --job.target->load;
  job.target->served_load -= job.is_served() ? 1 : 0;
  offer_turn(*job.pool, *job.target);
}

void Window::finish(std::uint32_t serial, const Reply& reply) {
  auto entry = jobs_.extract(serial);
  Job& job = entry.mapped();
  if (job.target->leader == serial) job.target->leader = 0;
  if (job.late && !reply.answered) {
    const auto awaited = tries_.find(serial << try_bits);
    if (awaited != tries_.end()) awaited->second.late = std::move(job.late);
  }
  unload(job);
  fill(*job.pool);
  deliver(job, reply);
}

void Window::deliver(const Job& job, const Reply& reply) {
  Owner& owner = *job.owner;
  if (owner.gone) return;
  job.handler(reply);
  if (!owner.gone && owner.after_each_reply) owner.after_each_reply();
  if (--owner.pending == 0 && owner.then) std::exchange(owner.then, {})();
}

Batch::Batch(Window& window, Priority priority)
    : window_{window}, owner_{std::make_shared<Window::Owner>()} {
  owner_->priority = priority;
}

Batch::~Batch() {
  owner_->gone = true;
  owner_->then = {};
}

void Batch::ask(const Request& request, ReplyHandler handler, ReplyHandler late) {
  ++owner_->pending;
  window_.submit({.request = request,
                  .handler = std::move(handler),
                  .late = std::move(late),
                  .owner = owner_});
}

void Batch::then(Task task) {
  owner_->then = std::move(task);
  if (owner_->pending > 0) return;
  window_.executor_.at(window_.executor_.now(), [owner = owner_] {
    if (owner->pending == 0 && owner->then) std::exchange(owner->then, {})();
  });
}

// Only idle targets count, since the requests that pile up for a slow one fill no window.
bool Batch::wants_more() const {
  constexpr std::size_t enough_targets = 16;
  std::size_t targets = 0;
  for (const Window::Pool& pool : window_.pools_) targets += pool.turns.size();
  return targets < enough_targets || pending() <= window_.size();
}

void Batch::cancel() {
  Batch dropped{window_, owner_->priority};
  owner_.swap(dropped.owner_);
}

}  // namespace weft::mad
