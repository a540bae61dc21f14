// Clients that keep a server on loopback as busy as they can, and time each request.
#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "base/unique_fd.h"

namespace tracer::test {

struct Protocol {
  std::string greeting;  // Sent first, and answered like a request. May be empty.
  std::function<std::string(unsigned random)> request;
  std::function<bool(const std::string& so_far)> is_whole_reply;
};

// One connection.
class ServerClient {
 public:
  ServerClient(const std::string& port, const Protocol& protocol);

  int fd() const { return socket_.get(); }
  void Send(const std::string& request);
  // Waits for some of the reply. Returns whether it is whole.
  bool Receive();
  std::string Ask(const std::string& request);

 private:
  const Protocol& protocol_;
  UniqueFd socket_;
  std::string reply_;
};

// In seconds, by SecondsNow.
struct TimedRequest {
  double end = 0;
  double latency = 0;
};

double SecondsNow();

// Each client sends its next request as soon as it has a reply. All are on one thread.
class RequestLoad {
 public:
  RequestLoad(std::vector<ServerClient>& clients, const Protocol& protocol);

  // In the order in which they ended.
  std::vector<TimedRequest> Stop();

 private:
  std::vector<TimedRequest> requests_;
  std::jthread thread_;
};

}  // namespace tracer::test
