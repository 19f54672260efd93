# Runs the redis-server command that it is given, in the current folder.
#
# First it drops a transaction that a crash cut off, half of which Redis would apply at the start
# after this one. `--fix` drops all that follows the first damage, so it is used only if that is a
# transaction with no end. The deployment files hold a copy of these lines.
PATH="${1%/*}:$PATH"
manifest=appendonlydir/appendonly.aof.manifest
[ ! -e $manifest ] || redis-check-aof $manifest |
  sed -n 's/.*filename=\(.*\), size.*ok_up_to=\([0-9]*\),.*diff=[1-9].*/\1 \2/p' |
  while read -r file whole; do
    { tail -c +$((whole + 1)) "appendonlydir/$file"; echo end; } |
      awk 'NR == 3 && /^MULTI/ { cut = 1 } /^EXEC\r$/ { cut = 0 } END { exit !cut }' || continue
    echo y | redis-check-aof --fix $manifest
  done
exec "$@"
