# What every Chordal pod has.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      labels: {uses: redis}
    spec:
      automountServiceAccountToken: false
      # The service `flower` would set FLOWER_PORT, which Flower reads as its own setting.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: scratch, emptyDir: {}}
      containers:
        - name: chordal
          env:
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: chordal, key: REDIS_PASSWORD}}
            - {name: CHORDAL_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0"}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
