apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  serviceName: redis
  selector: {matchLabels: {app: redis}}
  template:
    metadata: {labels: {app: redis}}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.4-alpine
          workingDir: /data
          # The settings go in on stdin, which keeps the password out of the list of processes.
          # maxmemory is half the limit, since Redis forks to rewrite its log.
          command:
            - sh
            - -c
            - |
              # Drop a transaction that a crash cut off, or Redis would later apply half of it.
              manifest=appendonlydir/appendonly.aof.manifest
              [ ! -e $manifest ] || redis-check-aof $manifest |
                sed -n 's/.*filename=\(.*\), size.*ok_up_to=\([0-9]*\),.*diff=[1-9].*/\1 \2/p' |
                while read -r file whole; do
                  { tail -c +$((whole + 1)) "appendonlydir/$file"; echo end; } |
                    awk 'NR == 3 && /^MULTI/ { cut = 1 } /^EXEC\r$/ { cut = 0 } END { exit !cut }' || continue
                  echo y | redis-check-aof --fix $manifest
                done
              exec redis-server - <<END
              port 6379
              requirepass "$REDISCLI_AUTH"
              appendonly yes
              appendfsync always
              maxmemory 2gb
              maxmemory-policy noeviction
              save ""
              END
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: chordal, key: REDIS_PASSWORD}}
          ports: [{name: redis, containerPort: 6379}]
          readinessProbe:
            exec: {command: [sh, -c, "redis-cli -p 6379 ping | grep -q PONG"]}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec:
  selector: {app: redis}
  ports: [{name: redis, port: 6379, targetPort: redis}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: redis}
spec:
  podSelector: {matchLabels: {app: redis}}
  ingress:
    - from: [{podSelector: {matchLabels: {uses: redis}}}]
      ports: [{port: redis}]
