apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  replicas: 2
  selector: {matchLabels: {app: server}}
  template:
    metadata: {labels: {app: server}}
    spec:
      containers:
        - name: chordal
          image: chordal
          args: [serve, --address, 0.0.0.0, --port, "8300"]
          envFrom: [{secretRef: {name: store, optional: true}}]
          ports: [{name: http, containerPort: 8300}]
          # Not /healthz. While Redis is away, a 503 that says so is better than no server at all.
          readinessProbe: {tcpSocket: {port: http}}
---
apiVersion: v1
kind: Service
metadata: {name: server}
spec:
  selector: {app: server}
  ports: [{name: http, port: 8300, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: server}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: server}}
