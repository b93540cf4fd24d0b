#include "sm/sa/reports.hpp"

#include "sm/sa/limits.hpp"

namespace weft::sa {

void Reports::send(Guid port, const mad::Address& to, std::shared_ptr<const mad::Mad> report) {
  if (letters_ >= limits::reports) return;
  const auto [entry, is_new] = waiting_.try_emplace(port);
  if (entry->second.size() >= limits::reports_per_port) return;
  entry->second.push_back({to, std::move(report)});
  ++letters_;
  if (is_new) ready_.push_back(port);
  send_next();
}

void Reports::forget(Guid port) {
  if (const auto entry = waiting_.find(port); entry != waiting_.end()) {
    letters_ -= entry->second.size();
    entry->second.clear();
  }
}

void Reports::send_next() {
  while (in_flight_ < limits::reports_in_flight && !ready_.empty()) {
    const Guid port = ready_.front();
    ready_.pop_front();
    std::deque<Letter>& letters = waiting_.at(port);
    if (letters.empty()) {
      waiting_.erase(port);
      continue;
    }
    const Letter letter = std::move(letters.front());
    letters.pop_front();
    --letters_;
    ++in_flight_;
    ++load_.reports;
    // The target is not the node's GUID, since this does not load its management agent.
    batch_.ask({.to = letter.to, .mad = *letter.report, .target = ~raw(port)},
               [this, port, queue_pair = letter.to.queue_pair](const mad::Reply& reply) {
                 on_reply(port, queue_pair, reply.answered);
               });
  }
}

void Reports::on_reply(Guid port, std::uint32_t queue_pair, bool answered) {
  --in_flight_;
  if (!answered) {
    letters_ -= std::erase_if(waiting_.at(port), [&](const Letter& letter) {
      return letter.to.queue_pair == queue_pair;
    });
  }
  ready_.push_back(port);
  send_next();
}

}  // namespace weft::sa
