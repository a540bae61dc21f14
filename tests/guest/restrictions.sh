# shellcheck shell=bash
# What `doctor` and a recording say where the system restricts tracing, and whether the remedy works.

# with CAPABILITIES ARGUMENTS...: runs tracer as nobody, with these and the two it always needs.
with() {
  setcap "cap_bpf,cap_perfmon$1+ep" /usr/local/bin/tracer
  setpriv --reuid nobody --regid nogroup --clear-groups tracer "${@:2}"
}

# filtered CALL: runs `doctor` as a service that may not make that system call.
filtered() {
  printf '%s\n' '[Service]' Type=oneshot "SystemCallFilter=~$1" SystemCallErrorNumber=EPERM \
    Environment=COLUMNS=1000 StandardOutput=truncate:/tmp/said 'ExecStart=-tracer doctor' \
    >"/etc/systemd/system/no-$1.service"
  systemctl start "no-$1" && cat /tmp/said
}

record=(-o /dev/null ticker 3)
traced=' 3 .* tick '

check "Debian's perf_event_paranoid is 3" says 0 '^3$' cat /proc/sys/kernel/perf_event_paranoid
if says 0 'ok +multi_links' tracer doctor >/dev/null; then
  cause='perf_event_paranoid is 3.*paranoid=2'
  check "doctor names perf_event_paranoid" says 0 "$cause.*Can trace, but" with '' doctor
  check "a recording names it, and counts" says 0 "$cause.*$traced" with '' "${record[@]}"
  echo 2 >/proc/sys/kernel/perf_event_paranoid
  check "lowering it helps" says 0 'Ready to trace' with '' doctor
  echo 3 >/proc/sys/kernel/perf_event_paranoid
else
  check "doctor asks for CAP_SYS_ADMIN" says 1 'failed.*need CAP_SYS_ADMIN' with '' doctor
  check "a recording asks for it" says 125 'need CAP_SYS_ADMIN' with '' "${record[@]}"
fi
check "CAP_SYS_ADMIN satisfies doctor" says 0 'Ready to trace' with ,cap_sys_admin doctor
check "CAP_SYS_ADMIN suffices to record" says 0 "$traced" with ,cap_sys_admin "${record[@]}"
setcap -r /usr/local/bin/tracer

for call in bpf perf_event_open; do
  check "a filter on $call is named" says 0 "seccomp filter forbids $call" filtered "$call"
done

# Lockdown cannot be lifted, so it comes last.
echo integrity >/sys/kernel/security/lockdown
check "lockdown for integrity allows tracing" says 0 "$traced" tracer "${record[@]}"
echo confidentiality >/sys/kernel/security/lockdown
check "doctor names lockdown" says 1 'lockdown=integrity' tracer doctor
check "a recording names lockdown" says 125 'lockdown=integrity' tracer "${record[@]}"
