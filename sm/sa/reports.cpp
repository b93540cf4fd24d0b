#include "sm/sa/reports.hpp"

#include "mad/sa_records.hpp"
#include "sm/sa/limits.hpp"

namespace weft::sa {
namespace {

// Any host can cause the other Reports at will, and must not crowd these out.
bool tells_of_a_port(const mad::Mad& report) {
  namespace note = mad::notice_record;
  const mad::Record notice = mad::sa_query_of(note::layout, report);
  const auto what = notice.get<Happening>(note::number);
  return notice.get<bool>(note::generic) &&
         (what == Happening::port_came || what == Happening::port_went);
}

}  // namespace

void Reports::send(Guid port, const mad::Address& to, std::shared_ptr<const mad::Mad> report) {
  const std::size_t shares = tells_of_a_port(*report) ? 2 : 1;
  if (letters_ >= shares * limits::reports) return;
  const auto [entry, is_new] = waiting_.try_emplace(port);
  if (entry->second.size() >= shares * limits::reports_per_port) return;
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
