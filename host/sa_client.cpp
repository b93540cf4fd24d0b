#include "host/sa_client.hpp"

namespace weft {

SaClient::SaClient(const mad::LocalPort& port)
    : session_{port, mad::Role::client, {.timeout = 1s, .retries = 2}} {
  if (port.state == PortState::active) return;
  throw Error{{"port-not-active", name_of(port), fmt::format("is {}, not Active", port.state),
               "It needs a cable and a subnet manager. `weft doctor` says which it lacks."}};
}

std::vector<mad::Record> SaClient::ask(mad::Method method, const mad::Record& query,
                                       std::uint32_t modifier, std::uint64_t sa_key) {
  const mad::LocalPort& port = session_.port();
  std::optional<mad::SaStatus> status;
  std::vector<mad::Record> records;
  mad::Batch batch{session_.window()};
  mad::Request request = mad::sa_query(port.sm_lid, port.sm_sl, method, query, modifier);
  request.mad = mad::sa_request(method, query, sa_key, modifier);
  batch.ask(request, [&](const mad::Reply& reply) {
    if (reply.answered) status = mad::SaStatus{reply.status};
    if (reply.ok()) records = mad::sa_records(query.layout(), reply.bytes);
  });
  session_.run(batch);
  using enum mad::SaStatus;
  if (status == ok || status == no_records || status == invalid || status == bad_gid)
    return records;
  throw Error{{"no-sa", fmt::format("the SA at LID {}", port.sm_lid),
               status ? fmt::format("refused a query with status {:#06x}", raw(*status))
                      : std::string{"does not answer"},
               "Check that the subnet manager still runs: `weft sms` lists them."}};
}

}  // namespace weft
