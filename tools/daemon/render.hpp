// Prints weftd's replies as text.
#pragma once

#include "control/messages.hpp"
#include "tools/cli/console.hpp"

namespace weft {

struct DaemonArguments {
  control::Request request;
  bool with_members{};
};

// Prints one command's part of a subnet's report.
using PrintSubnet = void (*)(const control::SubnetReport&, const DaemonArguments&, Console&);

void print_status(const control::SubnetReport&, const DaemonArguments&, Console&);
void print_sms(const control::SubnetReport&, const DaemonArguments&, Console&);
void print_groups(const control::SubnetReport&, const DaemonArguments&, Console&);
void print_partitions(const control::SubnetReport&, const DaemonArguments&, Console&);
void print_path_records(const control::SubnetReport&, const DaemonArguments&, Console&);
void print_outcome(const control::SubnetReport&, const DaemonArguments&, Console&);

// For each subnet, prints a heading, then calls `print`, then prints the subnet's problems.
void print_reply(const control::Reply& reply, PrintSubnet print, const DaemonArguments& arguments,
                 Console& console);
void print_problems(const std::vector<Problem>& problems, Console& console);
void print_past_event(const control::PastEvent& event, Console& console);

// One refusal is no error, as a host may be the master of only some of its subnets.
void throw_if_all_refused(const control::Reply& reply);

}  // namespace weft
