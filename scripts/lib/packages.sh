# shellcheck shell=bash
# shellcheck disable=SC2034 # The lists are used by the scripts that source this file.
# The packages of Debian 12 and 13 that each job needs, and installing those that are missing.

build_packages=(
  bpftool clang cmake g++ git libabsl-dev libboost-math-dev libbpf-dev libcli11-dev
  libdebuginfod-dev libdeflate-dev libdw-dev libelf-dev libiberty-dev liblzma-dev libncurses-dev
  libprotobuf-dev libseccomp-dev libtomlplusplus-dev libzstd-dev libzydis-dev ninja-build
  nlohmann-json3-dev pkg-config protobuf-compiler
)
test_packages=(
  binutils binutils-gold bsdutils busybox-static ccache default-jdk-headless dwz gdb golang-go
  libcap2-bin libclang-rt-dev libgmock-dev libgtest-dev libjemalloc-dev lld llvm make mold mount
  musl-tools nodejs python3-dbg redis-tools rustc sqlite3 strace sudo systemtap-sdt-dev util-linux
  xz-utils
)
# Other tools, which read what tracer writes.
reader_packages=(
  chromium curl firefox-esr graphviz groff-base libdevel-nytprof-perl tmux valgrind zsh
)
packaging_packages=(dpkg-dev file)
kernel_packages=(cpio debian-archive-keyring qemu-system-x86)
benchmark_packages=(
  bpftrace chromium debian-archive-keyring elfutils heaptrack jq libc6-dbg linux-perf ripgrep uftrace
  valgrind
)
program_packages=(
  bzip2 dc elfutils fd-find file gawk gnat hexyl jq lua5.4 lz4 m4 mawk openssl ripgrep zsh zstd
)
lint_packages=(clang-format clang-tidy shellcheck)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

update_package_lists() {
  [[ -n ${lists_are_fresh:-} ]] || as_root apt-get update -qq >&2
  lists_are_fresh=1
}

# Prints the address of the mirror from which this system gets Debian.
debian_mirror() {
  update_package_lists
  # shellcheck disable=SC2016 # apt fills this in.
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# Prints the installed packages and the names that they provide, one a line. Debian 12's binutils
# provides binutils-gold, for one, which is a package of its own in Debian 13.
installed_packages() {
  dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides}\n' 2>/dev/null |
    sed -n 's/^installed //p' | tr -s ', ' '\n'
}

install_packages() {
  local missing
  mapfile -t missing < <(printf '%s\n' "$@" | grep -vxFf <(installed_packages))
  ((${#missing[@]} > 0)) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "No apt-get here, so going on without installing: ${missing[*]}" >&2
    return 0
  fi
  echo "Installing: ${missing[*]}" >&2
  update_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

dependencies_of() {
  update_package_lists
  apt-cache depends "$1" | sed -n 's/^  Depends: //p'
}

# use_own_apt_source FOLDER TYPE SUITE: from here on, apt knows only that suite of the system's own
# mirror. Its configuration is in the folder, so the system's sources and lists stay as they are.
use_own_apt_source() {
  local folder=$1 mirror
  mirror=$(debian_mirror)
  mkdir -p "$folder"/{lists/partial,cache,no-sources}
  echo "$2 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $3 main" \
    >"$folder/sources.list"
  cat >"$folder/apt.conf" <<END
Dir::Etc::SourceList "$folder/sources.list";
Dir::Etc::SourceParts "$folder/no-sources";
Dir::State::Lists "$folder/lists";
Dir::State::status "/dev/null";
Dir::Cache "$folder/cache";
END
  export APT_CONFIG=$folder/apt.conf
  apt-get update -qq --error-on=any -o APT::Sandbox::User="$(id -un)" >&2
}

# unpack_sources FOLDER NAME...: the upstream sources of Debian 12's packages, each in FOLDER/NAME.
unpack_sources() (
  local folder=$1 name
  [[ ! -d $folder/${*: -1} ]] || return 0
  use_own_apt_source "$folder/apt" deb-src bookworm
  cd "$folder" || return
  for name in "${@:2}"; do
    apt-get source -qq --download-only -o APT::Sandbox::User="$(id -un)" "$name" >&2
    mkdir -p "$name"
    tar -xf "$name"_*.orig.tar.gz -C "$name" --strip-components=1
  done
)

# unpack_package NAME FOLDER: for what must not be installed, such as a kernel or a server that would
# start as a service.
unpack_package() {
  [[ ! -d $2 ]] || return 0
  echo "Unpacking: $1" >&2
  update_package_lists
  rm -rf "$2.part"
  mkdir -p "$2.part"
  (cd "$2.part" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$1")
  dpkg -x "$2.part"/*.deb "$2.part"
  rm "$2.part"/*.deb
  mv "$2.part" "$2"
}
