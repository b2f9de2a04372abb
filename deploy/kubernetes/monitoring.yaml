# For the Prometheus Operator. With prometheus-adapter, this feeds the autoscaler of deployment.yaml.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: npud
spec:
  selector:
    matchLabels: {app: npud}
  podMetricsEndpoints:
    - port: http
      scheme: https
      interval: 10s
      authorization:
        credentials: {name: npud-prometheus, key: token}
      tlsConfig:
        serverName: npud
        ca:
          secret: {name: npud-prometheus, key: ca.pem}
