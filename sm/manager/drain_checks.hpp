// Decides whether a drain takes the traffic off, and puts the answer in words.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sm/manager/drain_order.hpp"
#include "sm/plan/diff.hpp"

namespace weft::sm {

// Those of the order's places that are in the fabric.
std::vector<PortId> places_in(const Fabric& fabric, const DrainOrder& order);
std::set<PortKey> drained_after(const Fabric& fabric, std::set<PortKey> drained,
                                const DrainOrder& order);

// The three reasons to refuse, in the order in which they are checked: by the cabling, by a trial
// plan, and by what the switches hold once that plan has been written.
std::optional<Problem> why_hosts_need(const Fabric& fabric, const std::set<PortKey>& drained,
                                      const DrainOrder& order);
std::optional<Problem> why_plan_keeps_traffic(const plan::Plan& present, const plan::Plan& trial,
                                              const plan::Changes& changes,
                                              const DrainOrder& order);
std::optional<Problem> why_tables_keep_traffic(const plan::Plan& plan, const TableCache& tables,
                                               const DrainOrder& order);

Problem drain_refused(const Fabric& fabric, const DrainOrder& order, std::string_view because,
                      std::string cure);
Problem tables_not_taken(const Fabric& fabric, const DrainOrder& order,
                         const std::vector<PortId>& switches);

// What the order does to each place. `before` is what was drained until then.
std::vector<Problem> drain_in_words(const Fabric& fabric, const std::set<PortKey>& before,
                                    const DrainOrder& order, plan::Mood mood);

}  // namespace weft::sm
