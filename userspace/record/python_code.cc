#include "record/python_code.h"

namespace tracer {

void PythonCode::Add(const PythonCodeRecord& record) {
  const std::optional<std::string> name = ReadPythonText(record.name, record.headers);
  const std::optional<std::string> file = ReadPythonText(record.file, record.headers);
  // From 3.13, the interpreter puts a frame of its own around each call of an `__init__`.
  if (!name || !file || *file == "__init__") return;
  if (const auto function = catalog_.AddPython(*name, *file, record.first_line)) {
    generations_[0][record.key] = {*function, record.first_line,
                                   std::string(ReadPythonBytes(record.lines))};
  }
}

const PythonCode::Code* PythonCode::Find(uint64_t key) const {
  for (const auto& generation : generations_) {
    if (const auto found = generation.find(key); found != generation.end()) return &found->second;
  }
  return nullptr;
}

void PythonCode::ForgetOld(uint64_t now_ns) {
  if (now_ns < began_ns_ + 2 * kLifeOfPythonKeyNs) return;
  generations_[1] = std::exchange(generations_[0], {});
  began_ns_ = now_ns;
}

}  // namespace tracer
