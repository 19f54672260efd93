apiVersion: apps/v1
kind: Deployment
metadata: {name: supervisor, labels: {role: supervisor}}
spec:
  replicas: 2
  selector: {matchLabels: {app: supervisor}}
  template:
    metadata: {labels: {app: supervisor}}
    spec:
      containers:
        - {name: chordal, image: chordal, args: [supervisor]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: supervisor}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: supervisor}}
