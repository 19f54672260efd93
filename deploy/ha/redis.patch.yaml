# Three pods on three nodes, each with a Redis server and a Sentinel.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  replicas: 3
  # No server starts until two Sentinels are up.
  podManagementPolicy: Parallel
  # Sentinel takes up to ten seconds to notice a replica, so an update waits between pods.
  minReadySeconds: 15
  template:
    metadata: {labels: {uses: redis}}
    spec:
      # This sets REDIS_0_SERVICE_HOST and the like.
      enableServiceLinks: true
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app: redis}}
      volumes:
        - {name: script, configMap: {name: redis}}
      containers:
        - name: redis
          command: [sh, /script/redis.sh, server]
          env:
            - {name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: SERVERS, value: $(REDIS_0_SERVICE_HOST) $(REDIS_1_SERVICE_HOST) $(REDIS_2_SERVICE_HOST)}
            - {name: SENTINELS, value: $(SERVERS)}
            - {name: MAXMEMORY, value: 2gb}
          readinessProbe:
            exec: {command: [sh, -c, "redis-cli -p 6379 role | grep -qxE 'master|connected'"]}
          volumeMounts:
            - {name: script, mountPath: /script}
        - name: sentinel
          image: redis:7.4-alpine
          workingDir: /data
          command: [sh, /script/redis.sh, sentinel]
          env:
            - {name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: SERVERS, value: $(REDIS_0_SERVICE_HOST) $(REDIS_1_SERVICE_HOST) $(REDIS_2_SERVICE_HOST)}
            - {name: SENTINELS, value: $(SERVERS)}
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: chordal, key: REDIS_PASSWORD}}
          ports: [{name: sentinel, containerPort: 26379}]
          # Ready once it could lead a failover.
          readinessProbe:
            exec:
              command:
                - sh
                - -c
                - redis-cli -p 26379 sentinel ckquorum chordal | grep -q ^OK &&
                  redis-cli -p 26379 sentinel replicas chordal | grep -qx ip
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: script, mountPath: /script}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: redis}
spec:
  ingress:
    - from: [{podSelector: {matchLabels: {uses: redis}}}]
      ports: [{port: redis}, {port: sentinel}]
