# shellcheck shell=bash
# Building in build/. All it prints goes to standard error.

project=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=scripts/lib/packages.sh
source "$project/scripts/lib/packages.sh"

configure() {
  cmake -S "$project" -B "$project/build" -G Ninja --log-level=WARNING "$@" >&2
}

build_product() {
  install_packages "${build_packages[@]}"
  [[ -f $project/build/build.ninja ]] || configure
  cmake --build "$project/build" --target tracer wordcount >&2
}

# Takes the targets to build; all of them if there is none.
build_with_tests() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  configure -DTRACER_BUILD_TESTS=ON
  cmake --build "$project/build" --target "${@:-all}" >&2
}
