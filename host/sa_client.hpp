// Sends SA queries from a local port, one at a time.
#pragma once

#include <vector>

#include "mad/sa.hpp"
#include "mad/session.hpp"

namespace weft {

class SaClient {
 public:
  // Throws Error if the port cannot be opened, or is not Active.
  explicit SaClient(const mad::LocalPort& port);

  // Empty if no record matches. Throws Error if the SA does not answer, or refuses the query.
  std::vector<mad::Record> ask(mad::Method method, const mad::Record& query,
                               std::uint32_t modifier = 0, std::uint64_t sa_key = 0);

  [[nodiscard]] mad::Session& session() { return session_; }

 private:
  mad::Session session_;
};

}  // namespace weft
