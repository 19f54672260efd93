# deploy/kubernetes, made to outlive any one node. Needs three nodes. See docs/how-to/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: chordal
resources: [../kubernetes, redis.yaml]
configMapGenerator:
  - {name: redis, files: [redis.sh]}
replicas:
  - {name: metrics, count: 2}
patches:
  - path: redis.patch.yaml
  # This Service would send writes to replicas. Its patch stands alone, because the kustomize in
  # kubectl 1.32 crashes on a deletion that shares a file with other patches.
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: Service
      metadata: {name: redis}
  - path: every-pod.patch.yaml
    target: {kind: Deployment}
  - patch: |
      - {op: replace, path: /spec/minReplicaCount, value: 2}
    target: {kind: ScaledObject}
