// A private copy of Debian's PostgreSQL, on loopback.
#pragma once

#include <csignal>
#include <filesystem>
#include <optional>

#include "tests/benchmarks/benchmark.h"
#include "tests/support/server.h"

namespace tracer::test {

class Postgres {
 public:
  explicit Postgres(const TempFolder& folder) {
    std::filesystem::copy(
        BUILD_FOLDER "/packages/postgresql/usr", folder / "usr",
        std::filesystem::copy_options::recursive | std::filesystem::copy_options::copy_symlinks);
    programs_ = std::filesystem::directory_iterator(folder / "usr/lib/postgresql")->path() / "bin/";
    std::filesystem::create_directory(folder / "data");
    Require(chown((folder / "data").c_str(), 65534, 65534) == 0,
            "cannot hand over the data's folder");
    const Words as_nobody = {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};
    Succeeded(RunProgram(as_nobody + Words{programs_ + "initdb", "-D", "data", "-U", "bench",
                                           "--no-sync", "--locale=C"},
                         folder.path()));
    server_.emplace(as_nobody + Words{programs_ + "postgres", "-D", "data", "-p", port_, "-h",
                                      "127.0.0.1", "-k", "", "-c", "autovacuum=off"},
                    folder.path());
    Require(server_->Reports("ready to accept connections"), "postgres did not start");
  }
  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;
  ~Postgres() {
    kill(pid(), SIGINT);
    server_->Wait();
  }

  pid_t pid() const { return server_->pid(); }
  const std::string& port() const { return port_; }
  Words Pgbench(const Words& options) const {
    return Words{programs_ + "pgbench", "-h", "127.0.0.1", "-p", port_, "-U", "bench"} + options +
           Words{"postgres"};
  }

 private:
  std::string programs_;
  const std::string port_ = FreePort();
  std::optional<Process> server_;
};

}  // namespace tracer::test
