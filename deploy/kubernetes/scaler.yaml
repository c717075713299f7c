# Scales on waiting calls. Consumer lag says nothing: a request's offset advances as soon as it is accepted.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: drover
spec:
  scaleTargetRef:
    name: drover
  minReplicaCount: 2
  # Calls also wait for a cloud's rate limit, which no further worker raises. Keep this at what the limit can feed.
  maxReplicaCount: 8
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each change moves shards, which must then be restored.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - {type: Pods, value: 1, periodSeconds: 120}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: sum(avg_over_time(drover_calls_waiting{job="drover"}[1m]))
        threshold: "32" # Waiting calls a worker.
