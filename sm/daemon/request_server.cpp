#include "sm/daemon/request_server.hpp"

#include <deque>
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

  Connection(EventLoop& loop, int fd) : fd_{fd}, stream_{loop.context(), fd}, deadline_{loop} {}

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
    deadline_.set(request_timeout, [this] { close(); });
    boost::asio::async_read_until(
        stream_, boost::asio::dynamic_buffer(request_, limits.max_request_bytes),
        limits.request_end,
        [self = shared_from_this(), handler = std::move(handler)](error_code error,
                                                                  std::size_t size) {
          const bool too_long = error == boost::asio::error::not_found;
          if (!self->is_open() || (error && !too_long)) return self->close();
          self->deadline_.cancel();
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
  void write_next() {
    deadline_.set(write_timeout, [this] { close(); });
    boost::asio::async_write(stream_, boost::asio::buffer(*unwritten_.front()),
                             [self = shared_from_this()](error_code error, std::size_t) {
                               self->deadline_.cancel();
                               self->unwritten_.pop_front();
                               if (!error && !self->unwritten_.empty()) return self->write_next();
                               if (error || self->finishing_) self->close();
                             });
  }

  int fd_;  // owned by the stream
  Stream stream_;
  Alarm deadline_;
  std::string request_;
  std::deque<std::shared_ptr<const std::string>> unwritten_;
  bool finishing_{};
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
    if (connections_.size() >= limits_.max_clients) {
      ::send(fd.get(), limits_.too_many.data(), limits_.too_many.size(), MSG_NOSIGNAL);
      return;
    }
    connections_.push_back(std::make_shared<Connection>(loop_, fd.release()));
    connections_.back()->read_request(
        limits_, [this](const std::optional<std::string>& request, const ClientPointer& client) {
          if (!request) return client->send(limits_.too_long);
          handler_(*request, client);
        });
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
