# shellcheck shell=bash
# The example unit, and --unit, under systemd.

metrics=/var/lib/prometheus/node-exporter/tracer-ticker.prom

property() { systemctl show --value --property="$2" "$1"; }
is_in_state() { [[ $(property "$1" ActiveState) == "$2" ]]; }
has_stopped_well() { is_in_state tracer@ticker inactive && [[ $(property tracer@ticker Result) == success ]]; }
counts_ticks() { grep -qsE '^tracer_function_calls_total\{.*"tick".* [1-9]' "$metrics"; }
is_recording() { counts_ticks && grep -qE '^tracer_recording.* 1$' "$metrics"; }
records_in_place_of() { [[ $(property tracer@ticker MainPID) != "$1" ]] && is_recording; }
holds_signals() { grep -qE '^SigBlk:.*[1-9a-f]' "/proc/$(property tracer@ticker MainPID)/status"; }
finds_unit() { says 0 ' tick ' tracer --unit "$1" -f tick -d 500ms; }

for name in ticker cpu 'worker@'; do
  printf '[Service]\nExecStart=ticker\nRestart=on-failure\n' >"/etc/systemd/system/$name.service"
done
ln -s ticker.service /etc/systemd/system/clock.service
systemctl enable --quiet tracer@ticker

systemctl start tracer@ticker 2>/dev/null
check "a stopped target is not started" is_in_state ticker inactive

systemctl start ticker
check "it starts with its target, and needs no Prometheus folder" eventually is_recording

first=$(property tracer@ticker MainPID)
systemctl kill --signal=KILL ticker
check "it follows a target that crashes and restarts" eventually records_in_place_of "$first"

systemctl stop ticker
check "it stops with its target" has_stopped_well
check "its trace is whole" says 0 ' tick ' tracer report "$(printf '%s\n' /var/lib/tracer/* | tail -1)"

rm "$metrics"
systemctl start ticker tracer@ticker
eventually holds_signals
systemctl stop tracer@ticker
check "a stop while arming is no failure" has_stopped_well
check "that stop did come while arming" says 0 'before recording began' journalctl --unit tracer@ticker
check "the target runs on" is_in_state ticker active

systemctl start tracer@ticker
eventually holds_signals
systemctl stop ticker
check "nor is a stop of the target while arming" has_stopped_well

echo 'TRACER_OPTIONS=--no-such-option' >/etc/default/tracer-ticker
systemctl start ticker
# A unit that waits for its restart is "activating".
check "an error is not retried" eventually is_in_state tracer@ticker failed

systemctl start cpu 'worker@a\x2db' 'worker@c d' 2>/dev/null
check "--unit knows an alias" finds_unit clock
check "--unit knows a name whose cgroup is escaped" finds_unit cpu
check "--unit knows an escaped name" finds_unit 'worker@a\x2db.service'
check "--unit knows such a name unescaped" finds_unit 'worker@a-b'
check "--unit knows a name with a space" finds_unit 'worker@c d'

for name in clock 'worker@a\x2db'; do
  metrics=/var/lib/prometheus/node-exporter/tracer-$name.prom
  systemctl start "tracer@$name"
  check "the unit traces $name" eventually is_recording
  systemctl stop "tracer@$name"
done
systemctl stop ticker cpu 'worker@*'
