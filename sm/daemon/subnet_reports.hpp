// Turns the state of an SM and its SA into the parts of a control::SubnetReport, with names in
// place of ids, and with bytes and Gb/s in place of the SA's codes.
#pragma once

#include "sm/daemon/served_port.hpp"

namespace weft::weftd {

std::string to_string(sm::Health health);

// Which subnet this is, and how it is doing.
control::SubnetReport report_heading(const mad::LocalPort& port, const sm::Status& status);
void add_outcome(control::SubnetReport& subnet, const sm::Outcome& outcome);

// The other SMs that would fail together with the master's host.
std::vector<Guid> sms_on_masters_host(const sm::Status& status, const mad::LocalHost& host);
// The number of standbys that would outlast it.
std::size_t standbys_elsewhere(const sm::Status& status, const mad::LocalHost& host);

// A switch or port that is not in the fabric has only its GUID, which `weft undrain` takes.
std::string name_by_guid(PortKey place);

// For status, sms, groups, partitions and path. Throws Error if it cannot find a node.
control::SubnetReport answer_query(const ServedPort& served, const control::Request& request);

// Why this SM has no SA to answer from: it is a standby, or its subnet is not up yet.
Problem why_no_sa(const mad::LocalPort& port, const sm::Status& status);

}  // namespace weft::weftd
