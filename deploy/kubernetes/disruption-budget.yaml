apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: example-client
spec:
  maxUnavailable: 1
  # A critical service's outage makes every pod unready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: example-client
