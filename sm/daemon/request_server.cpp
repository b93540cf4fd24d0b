#include "sm/daemon/request_server.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/write.hpp>
#include <sys/socket.h>

namespace weft::weftd {
namespace {

using Stream = boost::asio::posix::stream_descriptor;
using boost::system::error_code;

constexpr Duration request_timeout = 5s;
constexpr Duration write_timeout = 60s;
constexpr std::size_t most_unread_messages = 4096;

}  // namespace

class Connection final : public Client, public std::enable_shared_from_this<Connection> {
 public:
  using RequestHandler = std::function<void(std::optional<std::string>, const ClientPointer&)>;

  Connection(EventLoop& loop, int fd)
      : loop_{loop}, fd_{fd}, stream_{loop.context(), fd}, deadline_{loop} {}

  [[nodiscard]] bool is_follower() const { return is_follower_; }
  void become_follower() override { is_follower_ = true; }

  // Since when it has owed its request, or has not taken a message. Time::max() if it owes nothing.
  [[nodiscard]] Time awaited_since() const { return awaited_since_; }

  [[nodiscard]] bool is_open() const override { return stream_.is_open(); }

  [[nodiscard]] std::optional<uid_t> user() const override {
    ucred peer{};
    socklen_t size = sizeof peer;
    const bool is_known =
        is_open() && ::getsockopt(fd_, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    return is_known ? std::optional{peer.uid} : std::nullopt;
  }

  // The handler gets no request if that is too long.
  void read_request(const RequestLimits& limits, RequestHandler handler) {
    await(request_timeout);
    boost::asio::async_read_until(
        stream_, boost::asio::dynamic_buffer(request_, limits.max_request_bytes),
        limits.request_end,
        [self = shared_from_this(), handler = std::move(handler)](error_code error,
                                                                  std::size_t size) {
          const bool too_long = error == boost::asio::error::not_found;
          if (!self->is_open() || (error && !too_long)) return self->close();
          self->stop_awaiting();
          self->stream_.async_wait(Stream::wait_error, [self](error_code) { self->close(); });
          handler(
              too_long ? std::nullopt : std::optional{self->request_.substr(0, size)},
              ClientPointer{static_cast<Client*>(self.get()), [self](Client*) { self->finish(); }});
        });
  }

  void send(std::shared_ptr<const std::string> bytes) override {
    if (!is_open() || unwritten_.size() >= most_unread_messages) return close();
    unwritten_.push_back(std::move(bytes));
    if (unwritten_.size() == 1) write_next();
  }

  void when_written(Task task) override {
    if (!is_open()) return;
    if (unwritten_.empty()) return task();
    on_written_ = std::move(task);
  }

  // It is told why, unless that would land in the middle of an answer.
  void dismiss(const std::string& why) {
    if (unwritten_.empty()) ::send(fd_, why.data(), why.size(), MSG_NOSIGNAL);
    close();
  }

  void finish() {
    finishing_ = true;
    if (unwritten_.empty()) close();
  }

  void close() {
    error_code ignored;
    stream_.close(ignored);
    deadline_.cancel();
  }

 private:
  void await(Duration timeout) {
    awaited_since_ = loop_.now();
    deadline_.set(timeout, [this] { close(); });
  }

  void stop_awaiting() {
    awaited_since_ = Time::max();
    deadline_.cancel();
  }

  void write_next() {
    await(write_timeout);
    boost::asio::async_write(stream_, boost::asio::buffer(*unwritten_.front()),
                             [self = shared_from_this()](error_code error, std::size_t) {
                               self->stop_awaiting();
                               self->unwritten_.pop_front();
                               if (!error && !self->unwritten_.empty()) return self->write_next();
                               if (error || self->finishing_) self->close();
                               const Task next = std::exchange(self->on_written_, nullptr);
                               if (next && self->is_open()) next();
                             });
  }

  EventLoop& loop_;
  int fd_;  // owned by the stream
  Stream stream_;
  Alarm deadline_;
  std::string request_;
  std::deque<std::shared_ptr<const std::string>> unwritten_;
  Task on_written_;
  Time awaited_since_ = Time::max();
  bool finishing_{}, is_follower_{};
};

class RequestServer::Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(EventLoop& loop, Descriptor listening, RequestLimits limits, Handler handler)
      : loop_{loop},
        listening_{loop.context(), listening.release()},
        limits_{std::move(limits)},
        handler_{std::move(handler)} {
    listening_.non_blocking(true);
  }

  void await_client() {
    listening_.async_wait(Stream::wait_read, [self = shared_from_this()](error_code error) {
      if (!error && self->listening_.is_open()) self->accept_waiting();
    });
  }

  void close() {
    error_code ignored;
    listening_.close(ignored);
    retry_.cancel();
    for (const auto& connection : connections_) connection->close();
  }

 private:
  // Asio's own accept would leave the descriptor open in the event program.
  void accept_waiting() {
    Descriptor fd{
        ::accept4(listening_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
    if (!fd && errno == EAGAIN) return await_client();
    retry_.set(fd ? 0ms : 100ms, [this] { accept_waiting(); });
    if (fd) admit(std::move(fd));
  }

  void admit(Descriptor fd) {
    std::erase_if(connections_, [](const auto& connection) { return !connection->is_open(); });
    if (!make_room_for_client()) {
      ::send(fd.get(), limits_.too_many.data(), limits_.too_many.size(), MSG_NOSIGNAL);
      return;
    }
    connections_.push_back(std::make_shared<Connection>(loop_, fd.release()));
    connections_.back()->read_request(
        limits_, [this](const std::optional<std::string>& request, const ClientPointer& client) {
          if (!request) return client->send(limits_.too_long);
          handler_(*request, client);
          limit_followers();
        });
  }

  // The oldest first.
  [[nodiscard]] std::vector<Connection*> open_connections(bool followers) const {
    std::vector<Connection*> found;
    for (const auto& one : connections_) {
      if (one->is_open() && one->is_follower() == followers) found.push_back(one.get());
    }
    return found;
  }

  // False if all are waiting for weftd's answer.
  bool make_room_for_client() {
    const std::vector<Connection*> clients = open_connections(false);
    if (clients.size() < limits_.max_clients) return true;
    Connection* idlest = std::ranges::min(clients, {}, &Connection::awaited_since);
    if (idlest->awaited_since() == Time::max()) return false;
    idlest->dismiss(limits_.too_many);
    return true;
  }

  // A forgotten follower looks like any other, so the oldest of the user who has the most goes.
  void limit_followers() {
    const std::vector<Connection*> followers = open_connections(true);
    if (followers.size() <= limits_.max_followers) return;
    std::map<std::optional<uid_t>, std::size_t> counts;
    for (const Connection* one : followers) ++counts[one->user()];
    std::ranges::max(followers, {}, [&](const Connection* one) {
      return counts[one->user()];
    })->dismiss(limits_.too_many);
  }

  EventLoop& loop_;
  Stream listening_;
  RequestLimits limits_;
  Handler handler_;
  Alarm retry_{loop_};
  std::vector<std::shared_ptr<Connection>> connections_;
};

RequestServer::RequestServer(EventLoop& loop, Descriptor listening, RequestLimits limits,
                             Handler handler)
    : acceptor_{std::make_shared<Acceptor>(loop, std::move(listening), std::move(limits),
                                           std::move(handler))} {
  acceptor_->await_client();
}

RequestServer::~RequestServer() { acceptor_->close(); }

}  // namespace weft::weftd
