# A deployment and a scaler for each specialty. The scaler asks for a pod for every `targetValue`
# subtasks that are ready or running, so keep that equal to --concurrency.
apiVersion: apps/v1
kind: Deployment
metadata: {name: syntax, labels: {role: worker}}
spec:
  selector: {matchLabels: {app: syntax}}
  template:
    metadata: {labels: {app: syntax}}
    spec:
      containers:
        - {name: chordal, image: chordal, args: [worker, syntax, --concurrency, "4"]}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: syntax}
spec:
  scaleTargetRef: {name: syntax}
  minReplicaCount: 1
  maxReplicaCount: 20
  triggers:
    - type: metrics-api
      metadata:
        url: http://metrics.chordal.svc:9555/metrics
        format: prometheus
        valueLocation: chordal_slots_wanted{team="review",worker="syntax"}
        targetValue: "4"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: security, labels: {role: worker}}
spec:
  selector: {matchLabels: {app: security}}
  template:
    metadata: {labels: {app: security}}
    spec:
      containers:
        - {name: chordal, image: chordal, args: [worker, security, --concurrency, "4"]}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: security}
spec:
  scaleTargetRef: {name: security}
  minReplicaCount: 1
  maxReplicaCount: 20
  triggers:
    - type: metrics-api
      metadata:
        url: http://metrics.chordal.svc:9555/metrics
        format: prometheus
        valueLocation: chordal_slots_wanted{team="review",worker="security"}
        targetValue: "4"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: performance, labels: {role: worker}}
spec:
  selector: {matchLabels: {app: performance}}
  template:
    metadata: {labels: {app: performance}}
    spec:
      containers:
        - {name: chordal, image: chordal, args: [worker, performance, --concurrency, "4"]}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: performance}
spec:
  scaleTargetRef: {name: performance}
  minReplicaCount: 1
  maxReplicaCount: 20
  triggers:
    - type: metrics-api
      metadata:
        url: http://metrics.chordal.svc:9555/metrics
        format: prometheus
        valueLocation: chordal_slots_wanted{team="review",worker="performance"}
        targetValue: "4"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: practices, labels: {role: worker}}
spec:
  selector: {matchLabels: {app: practices}}
  template:
    metadata: {labels: {app: practices}}
    spec:
      containers:
        - {name: chordal, image: chordal, args: [worker, practices, --concurrency, "4"]}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: practices}
spec:
  scaleTargetRef: {name: practices}
  minReplicaCount: 1
  maxReplicaCount: 20
  triggers:
    - type: metrics-api
      metadata:
        url: http://metrics.chordal.svc:9555/metrics
        format: prometheus
        valueLocation: chordal_slots_wanted{team="review",worker="practices"}
        targetValue: "4"
