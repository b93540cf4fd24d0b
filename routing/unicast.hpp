// Unicast routing: a fabric in, forwarding tables out. The same fabric gives the same tables.
//
// `avoided` names an end of each cable to keep off, unless it is the only way.
#pragma once

#include <span>
#include <vector>

#include "fabric/addresses.hpp"
#include "fabric/unicast_tables.hpp"
#include "routing/order.hpp"

namespace weft::routing {

// Tables, and the order that they obey.
struct Routes {
  UnicastTables tables;
  SwitchOrder order;
};

// Balanced routes from scratch, with no credit loop on one virtual lane.
Routes route(const Fabric& fabric, const Addresses& addresses,
             std::span<const PortId> avoided = {});

// Routes that were made for one fabric, in the ids of another. They follow a port by its GUID, even
// to another LID. They may have holes and dead ends: repair() them.
Routes carry_over(const Routes& routes, const Fabric& from, const Addresses& from_addresses,
                  const Fabric& to, const Addresses& to_addresses);

// Tables of any origin, with the order that fits them best. repair() makes them obey it.
Routes with_order(const Fabric& fabric, const Addresses& addresses, UnicastTables tables);

// Keeps every route that still works and obeys the order, and chooses the others anew.
Routes repair(const Fabric& fabric, const Addresses& addresses, Routes old,
              std::span<const PortId> avoided = {});

// Balanced shortest paths with no rule on turns, so they may hold a credit loop.
UnicastTables route_minhop(const Fabric& fabric, const Addresses& addresses,
                           std::span<const PortId> avoided = {});

// The ports of hosts and routers on switches, without the switches' own adapters. On a whole
// fat-tree under route(), no two flows share a link when each sends to the one k places on.
std::vector<PortId> host_order(const Fabric& fabric);

}  // namespace weft::routing
