# A pod that uses its node's daemon. Put your own image and command in place of these.
apiVersion: v1
kind: Pod
metadata:
  name: npud-client
spec:
  restartPolicy: Never
  # The daemon tells clients apart by their user, so give each tenant its own.
  securityContext:
    runAsUser: 10001
    supplementalGroups: [6473]
  containers:
    - name: client
      image: npud:0.1.0
      command: [npuctl, status]
      volumeMounts:
        # The folder and not the socket, which a restart replaces.
        - {name: npud, mountPath: /run/npud, readOnly: true}
  volumes:
    - name: npud
      hostPath: {path: /run/npud, type: Directory}
