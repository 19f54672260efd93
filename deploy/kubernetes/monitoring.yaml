apiVersion: apps/v1
kind: Deployment
metadata: {name: metrics}
spec:
  selector: {matchLabels: {app: metrics}}
  template:
    metadata:
      labels: {app: metrics}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9555"}
    spec:
      containers:
        - name: chordal
          image: chordal
          args: [metrics, --address, 0.0.0.0, --port, "9555"]
          ports: [{name: http, containerPort: 9555}]
          readinessProbe: {tcpSocket: {port: http}}
---
apiVersion: v1
kind: Service
metadata: {name: metrics}
spec:
  selector: {app: metrics}
  ports: [{name: http, port: 9555, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: flower}
spec:
  selector: {matchLabels: {app: flower}}
  template:
    metadata: {labels: {app: flower}}
    spec:
      containers:
        - name: chordal
          image: chordal
          args: [flower, --address, 0.0.0.0, --port, "5555"]
          env:
            - name: FLOWER_BASIC_AUTH
              valueFrom: {secretKeyRef: {name: chordal, key: FLOWER_BASIC_AUTH}}
          ports: [{name: http, containerPort: 5555}]
          readinessProbe: {httpGet: {path: /healthcheck, port: http}}
---
apiVersion: v1
kind: Service
metadata: {name: flower}
spec:
  selector: {app: flower}
  ports: [{name: http, port: 5555, targetPort: http}]
