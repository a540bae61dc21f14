tracer_library(base
  SOURCES clock.cc files.cc json.cc status.cc task_thread.cc text.cc units.cc untrusted_paths.cc
  DEPENDS absl::cleanup absl::cord absl::flat_hash_map absl::flat_hash_set absl::span absl::status
          absl::statusor absl::str_format absl::strings absl::time nlohmann_json::nlohmann_json
          Threads::Threads)
