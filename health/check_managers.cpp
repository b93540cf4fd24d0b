// Checks, by SMInfo, that the subnet has one working master and a standby.

#include "base/text.hpp"
#include "discovery/master_work.hpp"
#include "fabric/names.hpp"
#include "fabric/same_host.hpp"
#include "health/checks.hpp"

namespace weft::health {
namespace {

std::string manager_name(const DiagnosisContext& context, const SeenSm& manager) {
  return fmt::format("{} (priority {})", name_of(context.fabric, manager.port), manager.priority);
}

std::string why_standby(const Fabric& fabric, const SeenSm& own, const SeenSm& master) {
  if (own.priority < master.priority) return "has the higher priority";
  if (own.priority > master.priority) return "has yet to hand over";
  return fabric[master.port].guid < fabric[own.port].guid ? "has the lower GUID"
                                                          : "was the master first";
}

void check_standbys(DiagnosisContext& context, const SeenSm& master) {
  const Fabric& fabric = context.fabric;
  bool any = false;
  bool any_elsewhere = false;
  for (const SeenSm& manager : context.subnet.managers) {
    if (manager.state != SmState::standby) continue;
    any = true;
    if (are_in_one_host(fabric.node_of(manager.port), fabric.node_of(master.port))) continue;
    any_elsewhere = true;
    if (fabric[manager.port].node != fabric[fabric.origin()].node) continue;
    context.add(
        {"sm-standby", name_of(fabric, manager.port),
         fmt::format("stands by with priority {}, because {} {}; the local config is not in "
                     "force",
                     manager.priority, manager_name(context, master),
                     why_standby(fabric, manager, master)),
         "To make it the master, give it the higher priority, or stop the other SM."},
        {manager.port});
  }
  if (any_elsewhere) return;
  context.add({"no-standby", name_of(fabric, master.port),
               any ? "has standbys only on its own host, which would fail together with it"
                   : "is the only subnet manager",
               "Run weftd on a second host too, and it takes over if this one fails."},
              {master.port});
}

void check_master_work(DiagnosisContext& context, PortId master) {
  discovery::MasterWork work = discovery::work_of_master(context.fabric, master);
  const auto idle = discovery::idle_master(name_of(context.fabric, master), work);
  if (!idle) return;
  work.inactive_links.insert(work.inactive_links.begin(), master);
  context.add(*idle, work.inactive_links);
}

void report_no_master(DiagnosisContext& context) {
  const Fabric& fabric = context.fabric;
  const std::vector<PortId> cables = fabric.cables();
  std::vector<PortId> idle = cables;
  std::erase_if(idle, [&](PortId end) { return link_is_active(fabric, end); });
  const bool local_is_active = link_is_active(fabric, fabric.origin()) ||
                               (fabric.node_of(fabric.origin()).is_switch() && idle.empty());
  std::string fault =
      local_is_active ? "is Active, but its subnet has no master SM any more: no fault is routed "
                        "around, and no new connection or IPoIB join is answered"
                      : fmt::format("is {}: it has a link, but no subnet manager serves this port",
                                    fabric[fabric.origin()].info.state);
  if (!idle.empty())
    fault += fmt::format("; {} of {} wait for one", idle.size(), counted(cables.size(), "link"));
  std::string cure = "Start weftd on one host of this subnet.";
  for (const SeenSm& manager : context.subnet.managers) {
    cure = fmt::format("The SM on {} {}. If that lasts, restart it.", name_of(fabric, manager.port),
                       manager.answers ? "is " + to_string(manager.state) : "does not answer");
  }
  context.add({"no-sm", context.subnet.source, fault, cure}, idle);
}

}  // namespace

void check_managers(DiagnosisContext& context) {
  const Fabric& fabric = context.fabric;
  if (!context.subnet.live || fabric.cables().empty()) return;
  std::vector<SeenSm> masters = context.subnet.managers;
  std::erase_if(masters, [](const SeenSm& one) { return one.state != SmState::master; });
  if (masters.empty()) return report_no_master(context);

  for (const SeenSm& manager : context.subnet.managers) {
    if (manager.answers) continue;
    context.add({"sm-silent", name_of(fabric, manager.port),
                 "shows that it runs a subnet manager, which does not answer and cannot take over",
                 "Restart the subnet manager there."},
                {manager.port});
  }
  if (masters.size() == 1) {
    check_master_work(context, masters.front().port);
    return check_standbys(context, masters.front());
  }
  std::vector<std::string> names;
  std::vector<PortId> ports;
  for (const SeenSm& master : masters) {
    names.push_back(manager_name(context, master));
    ports.push_back(master.port);
  }
  context.add({"two-masters", some_of(names), "each act as the master, and undo each other's work",
               "SMs with different SM_Keys ignore each other: give them the same, or stop one."},
              ports);
}

}  // namespace weft::health
