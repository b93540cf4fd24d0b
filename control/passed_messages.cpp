#include "control/passed_messages.hpp"

namespace weft::control {
namespace {

constexpr std::string_view passed_version = "1 ";
constexpr std::size_t longest_asker_name = 255;

template <typename Message>
std::optional<Message> decode_passed(std::string_view body, Message (*decode)(std::string_view)) {
  if (!body.starts_with(passed_version)) return std::nullopt;
  try {
    return decode(body.substr(passed_version.size()));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::string encode_passed(const Request& request) {
  return std::string{passed_version} + encode(request);
}

std::string encode_passed(const Reply& reply) {
  return std::string{passed_version} + encode(reply);
}

std::optional<Request> decode_passed_request(std::string_view body) {
  // The standby has added the asker to what its socket took.
  if (body.size() > 2 * max_request_bytes) return std::nullopt;
  auto request = decode_passed(body, decode_request);
  const Asker asker = request ? request->asker.value_or(Asker{}) : Asker{};
  const bool is_sane =
      asker.user.size() <= longest_asker_name && asker.host.size() <= longest_asker_name;
  return is_sane ? request : std::nullopt;
}

std::optional<Reply> decode_passed_reply(std::string_view body) {
  return decode_passed(body, decode_reply);
}

}  // namespace weft::control
