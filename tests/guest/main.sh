# shellcheck shell=bash
# What scripts/test-system runs in its guest. It changes the whole system: never run it elsewhere.
[[ $(systemd-detect-virt) == qemu && $0 == /checks/main.sh ]] || exit 2

failures=0

# check DESCRIPTION COMMAND...
check() {
  if "${@:2}"; then
    echo "ok $1"
  else
    echo "FAILED $1"
    ((++failures))
  fi
}

# Whether a command comes to succeed within about two minutes.
eventually() {
  local deadline=$((SECONDS + 120))
  until "$@"; do
    ((SECONDS < deadline)) || return
    sleep 0.5
  done
}

# says STATUS PATTERN COMMAND...: whether it ends with that status, and its output matches.
says() {
  local output status
  output=$(COLUMNS=1000 "${@:3}" 2>&1)
  status=$?
  [[ $status == "$1" && $output =~ $2 ]] && return
  printf '%s\n' "${*:3} ended with status $status:" "$output"
  return 1
}

echo
echo "Linux $(uname -r), $(systemctl --version | sed -n 1p)"
cd /tmp || exit
# shellcheck source=tests/guest/unit.sh
source /checks/unit.sh
# shellcheck source=tests/guest/restrictions.sh
source /checks/restrictions.sh
if ((failures == 0)); then echo "All checks passed"; else journalctl --no-pager --unit 'tracer@*'; fi
