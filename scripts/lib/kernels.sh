# shellcheck shell=bash
# Fetching Debian's kernels into build/kernels, and booting them. They are unpacked, never installed.

# shellcheck disable=SC2154 # building.sh sets $project.
kernels_folder=$project/build/kernels

# Prints the package that holds the kernel which a metapackage stands for. Before Debian 13's
# backports that is the linux-image package itself.
package_of_kernel() {
  local package=$1 next
  while next=$(apt-cache depends "$package" |
    awk '$1 == "Depends:" && $2 ~ /^linux-(image|binary)-[0-9]/ { print $2; exit }') && [[ -n $next ]]; do
    package=$next
  done
  [[ $package != "$1" ]] && echo "$package"
}

# Prints the path of the newest kernel that apt has for a metapackage.
fetch_kernel() {
  local package
  if ! package=$(package_of_kernel "$1"); then
    echo "apt does not know $1; add Debian's bookworm-security suite to its sources" >&2
    return 1
  fi
  unpack_package "$package" "$kernels_folder/$package" || return
  find "$kernels_folder/$package" -type f -name 'vmlinuz*' -print -quit
}

# Likewise from Debian 13's backports.
fetch_backported_kernel() (
  use_own_apt_source "$kernels_folder/apt" deb trixie-backports || return
  fetch_kernel "$1"
)

# boot_guest KERNEL INITRD CPUS [KERNEL OPTIONS]: prints its console.
# Probed instructions are stepped in slots that threads share and the kernel keeps rewriting. With a
# host thread for each CPU, QEMU 7.2 crashes such programs, hence thread=single.
boot_guest() {
  timeout 1800 qemu-system-x86_64 -accel tcg,thread=single -cpu max -smp "$3" -m 1536 \
    -nic none -nographic -no-reboot -kernel "$1" -initrd "$2" \
    -append "console=ttyS0 quiet no_timer_check oops=panic panic=-1 ${4:-}" </dev/null 2>&1 |
    stdbuf -oL tr -d '\r'
}
