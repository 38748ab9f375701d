#!/usr/bin/env bash
# Stands on the PATH as `docker`. A port that kind publishes on loopback would be on the guest's,
# so this forwards it from ours, and tells kind by the label that Docker Desktop uses.
words=()
for word; do
    if [[ $word =~ ^--publish=127.0.0.1:([0-9]+):6443/TCP$ ]]; then
        port=${BASH_REMATCH[1]}
        echo "hostfwd_add tcp:127.0.0.1:$port-:$port" >"$GUEST_MONITOR"
        words+=("--publish=$port:6443" "--label=desktop.docker.io/ports/6443/tcp=127.0.0.1:$port")
    else
        words+=("$word")
    fi
done
exec "$REAL_DOCKER" "${words[@]}"
