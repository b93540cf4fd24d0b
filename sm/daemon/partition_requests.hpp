// Answers the requests that edit or export partitions, and those about leases.
#pragma once

#include "sm/daemon/control_requests.hpp"

namespace weft::weftd {

// False if the request is none of those. Throws Error, before it does anything, for a bad one.
bool answer_partition_request(const ServedPorts& ports, const control::Request& request,
                              const ReplyHandler& reply);

// Adds what commands have edited to a listing of the partitions, and to that or a status, the
// members and the edits that have no effect.
void add_partition_details(const ServedPort& served, const control::Request& request,
                           control::SubnetReport& report, std::vector<Problem>& notes);

}  // namespace weft::weftd
