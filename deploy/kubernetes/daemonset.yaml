# Offers each node's accelerator to its pods, through a socket. client-pod.yaml uses it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: npud-node
data:
  npud.toml: |
    listen = "unix:/run/npud/npud.sock"
    socket-group = 6473
    health = "0.0.0.0:8002"

    # Pods are often root, and that should not show them each other.
    [[rule]]
    group = 6473
    monitor = false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: npud-node
spec:
  selector:
    matchLabels: {app: npud-node}
  template:
    metadata:
      labels: {app: npud-node}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: npud
          image: npud:0.1.0
          args: [--config, /config/npud.toml]
          # Kubernetes gives capabilities only to root. They are for socket-group and for preemption.
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
              add: [CHOWN, SYS_NICE]
          # The pool's memory is charged to this container.
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          readinessProbe:
            grpc: {port: 8002}
          livenessProbe:
            grpc: {port: 8002}
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: socket, mountPath: /run/npud}
            - {name: cache, mountPath: /var/cache/npud}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {}
        - name: config
          configMap: {name: npud-node}
        - name: socket
          hostPath: {path: /run/npud, type: DirectoryOrCreate}
        - name: cache
          hostPath: {path: /var/cache/npud, type: DirectoryOrCreate}
