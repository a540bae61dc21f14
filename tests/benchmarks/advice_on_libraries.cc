// What `advise` predicts for real shared libraries, beside what linking them under -flto saves.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/json.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/workloads.h"

namespace tracer::test {
namespace {

constexpr const char* kUsesJansson = R"(
#include <jansson.h>
int main(void) {
  json_t* numbers = json_array();
  for (int i = 0; i < 1000; ++i) json_array_append_new(numbers, json_integer(i));
  long sum = 0;
  for (int round = 0; round < 300000; ++round) {
    for (size_t i = 0; i < json_array_size(numbers); ++i)
      sum += json_integer_value(json_array_get(numbers, i)) ^ round;
  }
  return sum == 0;
}
)";

constexpr const char* kUsesCjson = R"(
#include <cJSON.h>
int main(void) {
  cJSON* numbers = cJSON_CreateArray();
  for (int i = 0; i < 500; ++i) cJSON_AddItemToArray(numbers, cJSON_CreateNumber(i));
  long sum = 0;
  const cJSON* item;
  for (int round = 0; round < 400000; ++round) {
    cJSON_ArrayForEach(item, numbers) {
      if (!cJSON_IsNull(item) && cJSON_IsNumber(item)) sum += (long)cJSON_GetNumberValue(item);
    }
  }
  return sum == 0;
}
)";

constexpr const char* kUsesLua = R"(
#include <lauxlib.h>
int main(void) {
  lua_State* lua = luaL_newstate();
  lua_newtable(lua);
  long sum = 0;
  for (int round = 0; round < 60000; ++round) {
    for (int i = 1; i <= 1000; ++i) {
      lua_pushinteger(lua, i + round);
      lua_rawseti(lua, 1, i);
      lua_rawgeti(lua, 1, i);
      sum += lua_tointeger(lua, -1);
      lua_pop(lua, 1);
    }
  }
  return sum == 0;
}
)";

struct RealLibrary {
  std::string name;
  // Shell commands that set `library` and `flags`, and may replace `program`. $S has the sources.
  std::string recipe;
  std::string program;
  Words arguments;
};

void CheckAdviceOn(const RealLibrary& library) {
  const TempFolder folder;
  folder.Write("program.c", library.program);
  const std::string script = absl::StrCat("S=$0; program=program.c\n", library.recipe, R"(
build="gcc -w -O2 -g $flags"
$build -fPIC -shared -o libreal.so $library -lm
$build -o shared $program -L. -lreal -Wl,-rpath,"$PWD" -lm
$build -flto -o inlined $program $library -lm)");
  Succeeded(RunProgram({"sh", "-ec", script, BUILD_FOLDER "/packages/sources/" + library.name},
                       folder.path()));
  const Words shared = Words{"./shared"} + library.arguments;
  const auto predicted_share = [&] {
    const Json result = Json::parse(
        Succeeded(RunProgram(Words{TracerPath(), "advise", "--as-root", "--format=json"} + shared,
                             folder.path()))
            .out);
    double saving_ns = 0;
    for (const Json& item : result["advice"])
      saving_ns += item["kind"] == "inline" ? item["saving_ns"].get<double>() : 0;
    return 100 * saving_ns / result["total_ns"].get<double>();
  };
  const auto saved_share = [&] {
    return 100 * (1 - SecondsToRun(Words{"./inlined"} + library.arguments, folder) /
                          SecondsToRun(shared, folder));
  };
  const std::vector<Samples> shares = Alternate(3, {predicted_share, saved_share});
  PrintFigure(library.name + ": predicted saving", shares[0], "%");
  PrintFigure(library.name + ": real saving", shares[1], "%");
  if (std::ranges::max(shares[0]) == 0) return;
  Samples factors = Ratios(shares[0], shares[1]);
  for (double& factor : factors) factor = std::max(factor, 1 / factor);
  PrintFigure(library.name + ": off by a factor of", factors, "", {.at_most = 2});
}

}  // namespace

void BenchmarkAdviceOnLibraries() {
  CheckAdviceOn({"jansson",
                 R"(touch jansson_private_config.h; library=$S/src/*.c
flags="-I. -I$S/src -I$S/android -DHAVE_STDINT_H -DHAVE_UNISTD_H")",
                 kUsesJansson});
  CheckAdviceOn({"cjson", "library=$S/cJSON.c; flags=-I$S", kUsesCjson});
  CheckAdviceOn(
      {"lua5.4", R"(library=$(ls $S/src/*.c | grep -v '/luac*.c$'); flags=-I$S/src)", kUsesLua});
  CheckAdviceOn({"jq",
                 R"(mkdir src; echo '#define JQ_VERSION ""' >src/version.h
sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $S/src/builtin.jq >src/builtin.inc
program=$S/src/main.c; library=$(ls $S/src/*.c | grep -v '/main.c$\|/inject')
flags="-I. -D_GNU_SOURCE -DIEEE_8087 -DHAVE_MEMMEM")",
                 "",
                 {"-n", "[range(1000000) | {a: ., b: [., 1]} | .a + .b[0]] | add"}});
  CheckAdviceOn({"lz4",
                 R"(program=$S/programs/*.c; library=$S/lib/*.c; flags=-I$S/lib
for copy in $(seq 150); do cat $S/lib/*.c $S/programs/*.c; done >text)",
                 "",
                 {"-qf3", "text", "packed"}});
}

}  // namespace tracer::test
