# What every supervisor and worker has.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      # A process finishes the steps that it is in. If that takes longer, another takes them over.
      terminationGracePeriodSeconds: 120
      containers:
        - name: chordal
          # All that the team file names, such as an `api_key_env` or a webhook's `secret_env`.
          envFrom:
            - secretRef: {name: chordal}
            - secretRef: {name: model-keys, optional: true}
            - secretRef: {name: store, optional: true}
          startupProbe:
            exec: {command: [chordal, alive]}
            periodSeconds: 3
            timeoutSeconds: 10
            failureThreshold: 60
          livenessProbe:
            # Status 5 means that Redis is out of reach, which a restart would not mend.
            exec: {command: [sh, -c, "chordal alive || test $? -eq 5"]}
            periodSeconds: 30
            timeoutSeconds: 20
