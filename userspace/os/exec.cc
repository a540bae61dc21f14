#include "os/exec.h"

#include <unistd.h>

#include "base/files.h"
#include "base/status.h"
#include "binary/elf_file.h"

namespace tracer {

std::vector<char*> NullTerminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

void Exec(const std::vector<char*>& arguments, std::vector<char*>& environment) {
  environ = environment.data();
  execvp(arguments[0], arguments.data());
}

absl::Status ExplainFailedExec(const std::string& program, int error) {
  // A program whose loader is missing is "not found" too.
  if (error == ENOENT && access(program.c_str(), F_OK) == 0) {
    if (FileName(program) == program) {
      return absl::NotFoundError(
          absl::StrCat("cannot run ", program, ": it is not on the PATH; write ./", program));
    }
    ASSIGN_OR_RETURN(const ElfFile file, ElfFile::Open(program, program));
    return absl::NotFoundError(absl::StrCat("cannot run ", program, ": its loader ",
                                            file.Interpreter(), " is missing; install it"));
  }
  return WithRemedy(absl::ErrnoToStatus(error, absl::StrCat("cannot run ", program)),
                    error == ENOENT ? "give its path (sudo has a PATH of its own)"
                                    : "check that it is a program which this user may run");
}

}  // namespace tracer
