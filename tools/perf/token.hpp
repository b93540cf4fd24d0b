// The secret that lets a client order a server to test a third host. It never goes on the wire,
// since --all talks to whatever names the fabric's hosts have given themselves.
#pragma once

#include <string>

#include "tools/perf/messages.hpp"

namespace weft::perf {

// From the file if one is named, else from WEFT_PERF_TOKEN; empty if there is none. Throws Error.
std::string read_token(const std::string& path);

std::string make_challenge();
// Good for this one order, on the connection that gave this challenge.
std::string proof_of(Order order, const std::string& token, const std::string& challenge);
bool is_proven(const Order& order, const std::string& token, const std::string& challenge);

}  // namespace weft::perf
