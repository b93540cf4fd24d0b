// Answers the requests on the control socket: queries from an SM's status and its SA, and commands
// once the SM has carried them out.
#pragma once

#include "sm/daemon/served_ports.hpp"

namespace weft::weftd {

using ReplyHandler = std::function<void(control::Reply)>;

// Null if no such port is served.
ServedPort* find_served(const ServedPorts& ports, Guid port);
// Of the ports that --ca and --port select, one for each subnet: the master, if that is among them.
// Throws Error if they match none.
std::vector<ServedPort*> chosen_ports(const ServedPorts& ports, const control::Request& request);
// The same, but only the one in whose subnet the request's nodes are, if it needs them to exist.
std::vector<ServedPort*> ports_meant(const ServedPorts& ports, const control::Request& request);
// Leaves one report for each subnet.
void merge_local_ports(const ServedPorts& ports, control::Reply& reply);
// As the port is now. It may have been closed meanwhile.
control::SubnetReport heading_now(const ServedPorts& ports, const mad::LocalPort& port);

// Has `ask` get a reply from each port, and replies with them all. With several ports, an error of
// one becomes its refusal.
void ask_each(const ServedPorts& ports, const std::vector<ServedPort*>& chosen,
              const ReplyHandler& reply,
              const std::function<void(ServedPort&, const ReplyHandler&)>& ask);

// Gives the command to each chosen port, and replies with the outcomes.
void execute_and_reply(const ServedPorts& ports, const std::vector<ServedPort*>& chosen,
                       const sm::AdminCommand& command, ReplyHandler reply);

// Every command but reload and events. Throws Error, before it does anything, for a bad request.
void answer_request(const ServedPorts& ports, const control::Request& request,
                    const ReplyHandler& reply);
// The same for `status`, which first waits for the checks of a fabric that has just changed.
void answer_status(const ServedPorts& ports, const control::Request& request,
                   const ReplyHandler& reply);

}  // namespace weft::weftd
