# One daemon on each node. Build the image from packaging/Containerfile, and put its name below.
#
# Any pod can read the metrics. Profiles name every process of the node, so they are served only with a token:
#   kubectl create secret generic schedscope --from-literal=token="$(openssl rand -hex 32)"
# Then add --token-file=/etc/schedscope/token to the arguments.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: schedscope
  labels:
    app.kubernetes.io/name: schedscope
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: schedscope
  template:
    metadata:
      labels:
        app.kubernetes.io/name: schedscope
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Without it, the stacks of other pods have no user frames.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: schedscope
          image: schedscope:0.1.0
          args:
            - daemon
            - --listen=0.0.0.0:9464
            - --stacks=cpu
            - --trigger=latency>500ms
            - --cooldown=10m
            # Every event is kept for a while, so that an alert's 'report why --at' has something to read.
            - --rotate=1m
            - --keep=4G
            - --host=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: http
              containerPort: 9464
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            initialDelaySeconds: 10
          # No CPU limit: a throttled daemon loses events just when they matter. Kernel rings count as memory,
          # about 3 MiB a CPU with stacks, so raise the limit for large nodes.
          resources:
            requests:
              cpu: 50m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            # The default AppArmor and SELinux profiles keep a pod from other pods' programs.
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: files
              mountPath: /var/lib/schedscope
            - name: socket
              mountPath: /run/schedscope
            - name: token
              mountPath: /etc/schedscope
              readOnly: true
            # The names in these two are those of pods and containers. No log is opened.
            - name: pod-logs
              mountPath: /var/log/pods
              readOnly: true
            - name: container-logs
              mountPath: /var/log/containers
              readOnly: true
      volumes:
        - name: pod-logs
          hostPath:
            path: /var/log/pods
        - name: container-logs
          hostPath:
            path: /var/log/containers
        - name: token
          secret:
            secretName: schedscope
            optional: true
        - name: files
          hostPath:
            path: /var/lib/schedscope
            type: DirectoryOrCreate
        - name: socket
          emptyDir:
            medium: Memory
