#!/bin/sh
# Starts one of three Redis servers (`redis.sh server`) or Sentinels (`redis.sh sentinel`) in the
# current folder, which must persist. Compose and Kubernetes both run it.
#
#   NAME                ends in -0, -1 or -2, which is its place in the lists
#   SERVERS, SENTINELS  three fixed IP addresses each. Sentinel blocks while it looks up a name, so
#                       with names, a lost machine can hold up the failover.
#   REDISCLI_AUTH       the password of all six
#   MAXMEMORY           optional
set -eu
umask 077
trap 'exit 0' TERM

case "$SERVERS $SENTINELS" in *[!0-9a-f.:\ ]*)
  echo "SERVERS and SENTINELS must be IP addresses, but they are: $SERVERS $SENTINELS" >&2
  exit 1
esac
place=$((${NAME##*-} + 1))

nth() { echo "$2" | awk -v n="$1" 'NR == 1 { print $n }'; }

ask() { printf '%b\n' "$3" | timeout 2 redis-cli -h "$1" -p "$2" 2>/dev/null | tr -d '\r'; }

# A line for each Sentinel that answers, with the latest news first: EPOCH PRIMARY REPLICAS FLAGS.
opinions() {
  for each in $SENTINELS; do
    ask "$each" 26379 'sentinel master chordal\nsentinel get-master-addr-by-name chordal' | awk '
      NR % 2 == 0 { told[last] = $0; primary = last }
      { last = $0 }
      END {
        if (primary ~ /[.:]/ && "flags" in told)
          print told["config-epoch"], primary, told["num-slaves"], told["flags"]
      }'
  done | sort -rn
}

# A primary that has lost its disk would empty its replicas.
may_lead() {
  if [ -e appendonlydir ] || [ -e appendonly.aof ]; then return 0; fi
  for each in $SERVERS; do
    [ "$each" = "$me" ] || [ "$(ask "$each" 6379 'ping\ninfo keyspace' | xargs)" = "PONG # Keyspace" ] ||
      return 1
  done
}

# Have the Sentinels ever seen a replica?
established() { echo "$heard" | cut -d ' ' -f 3 | grep -q '[1-9]'; }

# A restarted replica does not know how far behind it is, and Sentinel would promote it all the same.
may_follow() { ! established || [ -e promote ] || [ "$(ask "$primary" 6379 ping)" = PONG ]; }

server() {
  me=$(nth "$place" "$SERVERS")
  # Its own file may be older than a failover. Of any two Sentinels, one took part in the last.
  while :; do
    heard=$(opinions)
    primary=$(nth 2 "$heard")
    if [ "$(echo "$heard" | wc -l)" -lt 2 ]; then
      echo "Waiting for two Sentinels to name the primary."
    elif [ "$primary" != "$me" ]; then
      role="replicaof $primary 6379"
      may_follow && break
      echo "Waiting for the primary, $primary. To promote this server instead, create $PWD/promote."
    elif echo "$heard" | grep -q failover_in_progress; then
      echo "Waiting for a failover to end."
    elif may_lead; then
      role=
      break
    else
      echo "This primary has no data. Waiting for a failover, or for both replicas to be empty too."
    fi
    sleep 1
  done
  rm -f promote
  cat >redis.conf <<END
port 6379
requirepass "$REDISCLI_AUTH"
masterauth "$REDISCLI_AUTH"
appendonly yes
appendfsync always
maxmemory ${MAXMEMORY:-0}
maxmemory-policy noeviction
save ""
repl-diskless-sync-delay 0
replica-announce-ip $me
$role
END
  # Drop a transaction that a crash cut off, or Redis would later apply half of it.
  manifest=appendonlydir/appendonly.aof.manifest
  [ ! -e $manifest ] || redis-check-aof $manifest |
    sed -n 's/.*filename=\(.*\), size.*ok_up_to=\([0-9]*\),.*diff=[1-9].*/\1 \2/p' |
    while read -r file whole; do
      { tail -c +$((whole + 1)) "appendonlydir/$file"; echo end; } |
        awk 'NR == 3 && /^MULTI/ { cut = 1 } /^EXEC\r$/ { cut = 0 } END { exit !cut }' || continue
      echo y | redis-check-aof --fix $manifest
    done
  exec redis-server ./redis.conf
}

sentinel() {
  if [ -e sentinel.conf ]; then
    # Keep what it has learned. The addresses change if their network or Services are made anew.
    state=$(awk -v now="$SERVERS $SENTINELS" '
      /^# addresses / { for (i = split(now, new); i; i--) moved[$(i + 2)] = new[i] }
      /^sentinel (monitor|known-[a-z]+|[a-z]+-epoch) / { if ($4 in moved) $4 = moved[$4]; print }
    ' sentinel.conf)
  else
    heard=$(opinions)
    primary=$(nth 2 "$heard")
    state="sentinel monitor chordal ${primary:-$(nth 1 "$SERVERS")} 6379 2"
    # It cannot learn the replicas from a dead primary, and would abort each failover that it led.
    if established; then
      for each in $SERVERS; do
        [ "$each" = "$primary" ] || state="$state
sentinel known-replica chordal $each 6379"
      done
    fi
  fi
  # Its id is fixed, so that the others do not count it twice if it loses its disk.
  cat >sentinel.new <<END
# addresses $SERVERS $SENTINELS
port 26379
requirepass "$REDISCLI_AUTH"
$state
sentinel myid $(printf %040d "$place")
sentinel announce-ip $(nth "$place" "$SENTINELS")
sentinel auth-pass chordal "$REDISCLI_AUTH"
sentinel down-after-milliseconds chordal 3000
sentinel failover-timeout chordal 10000
END
  sync sentinel.new
  mv sentinel.new sentinel.conf
  exec redis-server ./sentinel.conf --sentinel
}

case "${1:-}" in
  server | sentinel) "$1" ;;
  *) echo "Usage: redis.sh server|sentinel" >&2 && exit 2 ;;
esac
