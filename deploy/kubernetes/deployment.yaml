# Serves a folder of models over the network. It needs the Secret npud-keys and the
# PersistentVolumeClaim npud-models, as docs/operations.md says.
apiVersion: v1
kind: ConfigMap
metadata:
  name: npud
data:
  npud.toml: |
    include = "/keys/npud.toml"
    listen = ["unix:/run/npud/npud.sock", "0.0.0.0:8001"]
    http = "0.0.0.0:8000"
    health = "0.0.0.0:8002"
    models = "/models"
    # Time for the Service to drop the pod.
    drain-notice = 10

    [[rule]]
    identity = "prometheus"
    monitor = true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: npud
spec:
  selector:
    matchLabels: {app: npud}
  template:
    metadata:
      labels: {app: npud}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 6473
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: npud
          image: npud:0.1.0
          args: [--config, /config/npud.toml]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # The default cores and pool size follow these limits.
          resources:
            limits: {cpu: "2", memory: 4Gi}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
          # It listens once the models have loaded.
          startupProbe:
            grpc: {port: 8002}
            periodSeconds: 2
            failureThreshold: 450
          readinessProbe:
            grpc: {port: 8002}
            periodSeconds: 2
          livenessProbe:
            grpc: {port: 8002}
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: keys, mountPath: /keys}
            - {name: models, mountPath: /models, readOnly: true}
            - {name: socket, mountPath: /run/npud}
            - {name: cache, mountPath: /var/cache/npud}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {}
        - name: config
          configMap: {name: npud}
        - name: keys
          secret: {secretName: npud-keys}
        - name: models
          persistentVolumeClaim: {claimName: npud-models, readOnly: true}
        - name: socket
          emptyDir: {}
        - name: cache
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: npud
spec:
  selector: {app: npud}
  ports:
    - {name: http, port: 8000}
    - {name: grpc, port: 8001}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: npud
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: npud}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Pods
      pods:
        metric: {name: npud_queue_load_ratio}
        # Four unfinished jobs of 64: for two cores, as many waiting as running.
        target: {type: AverageValue, averageValue: 62m}
