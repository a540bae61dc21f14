// Makes a random tree of calls and prints "DEPTH FUNCTION" for each: random_calls SEED [tail].
// Calls recurse, throw, leave by longjmp and, if asked, end in tail calls.
#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <utility>

#include "target.h"

constexpr int kFunctions = 8;
constexpr int kMaxDepth = 12;

using Function = void (*)(int depth);
Function AnyFunction();

struct Escape {};

bool with_tail_calls;
int calls_left = 1500;
std::jmp_buf* way_out;  // Null where the nearest guard catches exceptions.

unsigned Draw(unsigned bound, unsigned seed = 0) {
  static std::mt19937 random(seed);
  return random() % bound;
}

KEPT void CallGuarded(Function function, int depth) {
  std::jmp_buf* const outer = way_out;
  std::jmp_buf here;
  if (Draw(2) == 0) {
    way_out = &here;
    if (setjmp(here) == 0) function(depth);
  } else {
    way_out = nullptr;
    try {
      function(depth);
    } catch (const Escape&) {
    }
  }
  way_out = outer;
}

// Makes the calls of one frame. Returns the function to end with, if any.
KEPT Function Play(int id, int depth) {
  std::printf("%d %d\n", depth, id);
  if (--calls_left <= 0 || depth == kMaxDepth) return nullptr;
  for (unsigned children = Draw(4); children > 0; --children) {
    Draw(3) == 0 ? CallGuarded(AnyFunction(), depth + 1) : AnyFunction()(depth + 1);
  }
  if (Draw(10) == 0) way_out != nullptr ? std::longjmp(*way_out, 1) : throw Escape();
  return with_tail_calls && Draw(3) == 0 ? AnyFunction() : nullptr;
}

template <int Id>
KEPT void Step(int depth) {
  if (const Function next = Play(Id, depth)) next(depth + 1);
}

Function AnyFunction() {
  constexpr auto kSteps = []<int... Ids>(std::integer_sequence<int, Ids...>) {
    return std::array<Function, kFunctions>{Step<Ids>...};
  }
  (std::make_integer_sequence<int, kFunctions>());
  return kSteps[Draw(kFunctions)];
}

int main(int argc, char** argv) {
  if (argc < 2) return 1;
  Draw(1, std::strtoul(argv[1], nullptr, 10));
  with_tail_calls = argc > 2;
  while (calls_left > 0) CallGuarded(AnyFunction(), 1);
}
