#include "tests/benchmarks/request_load.h"

#include <netinet/tcp.h>
#include <poll.h>

#include <array>
#include <random>

#include "base/clock.h"
#include "base/files.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/support/server.h"

namespace tracer::test {

ServerClient::ServerClient(const std::string& port, const Protocol& protocol)
    : protocol_(protocol), socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const sockaddr_in address = Loopback(std::stoi(port));
  const int yes = 1;
  setsockopt(fd(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
  Require(connect(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0,
          "cannot connect to the server");
  if (!protocol.greeting.empty()) Ask(protocol.greeting);
}

void ServerClient::Send(const std::string& request) {
  reply_.clear();
  Require(WriteAll(fd(), request).ok(), "the server takes no request");
}

bool ServerClient::Receive() {
  std::array<char, 4096> buffer;
  const ssize_t bytes = read(fd(), buffer.data(), buffer.size());
  Require(bytes > 0, "the server has closed a connection");
  return protocol_.is_whole_reply(reply_.append(buffer.data(), bytes));
}

std::string ServerClient::Ask(const std::string& request) {
  for (Send(request); !Receive();) continue;
  return reply_;
}

double SecondsNow() { return static_cast<double>(MonotonicNs()) / 1e9; }

RequestLoad::RequestLoad(std::vector<ServerClient>& clients, const Protocol& protocol)
    : thread_([this, &clients, &protocol](const std::stop_token& stop) {
        std::minstd_rand random(1);
        std::vector<pollfd> sockets;
        std::vector<double> sent(clients.size(), SecondsNow());
        for (ServerClient& client : clients) {
          sockets.push_back({client.fd(), POLLIN});
          client.Send(protocol.request(random()));
        }
        for (size_t waiting = clients.size(); waiting > 0;) {
          poll(sockets.data(), sockets.size(), -1);
          for (size_t i = 0; i < clients.size(); ++i) {
            if (sockets[i].revents == 0 || !clients[i].Receive()) continue;
            const double now = SecondsNow();
            requests_.push_back({now, now - std::exchange(sent[i], now)});
            if (stop.stop_requested()) {
              --waiting;
            } else {
              clients[i].Send(protocol.request(random()));
            }
          }
        }
      }) {}

std::vector<TimedRequest> RequestLoad::Stop() {
  thread_ = {};
  return std::move(requests_);
}

}  // namespace tracer::test
