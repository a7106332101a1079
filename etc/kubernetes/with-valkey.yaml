# Daemons that store nothing, in front of Valkey. docs/containers.md has the steps, and the Secret that this needs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hotkv
data:
  # The daemons reload when a change arrives.
  hotkv.toml: |
    # Raise this with every change of a limiter.
    revision = 1

    [cluster]
    url = "redis://hotkv-valkey:6379"
    password_file = "../secrets/valkey"

    [[limiter]]
    name = "api"
    limit = 100
    window = "1m"

    [[user]]
    name = "app"
    role = "app"
    password_file = "../secrets/app"

    [[user]]
    name = "admin"
    role = "admin"
    password_file = "../secrets/admin"

    [[user]]
    name = "monitor"
    role = "read"
    password_file = "../secrets/monitor"
---
apiVersion: v1
kind: Service
metadata:
  name: hotkv
spec:
  selector: {app.kubernetes.io/name: hotkv}
  ports:
    - {name: resp, port: 6379, targetPort: resp}
    - {name: http, port: 9380, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hotkv
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: hotkv}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hotkv}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: hotkv}
      containers:
        - name: hotkvd
          image: hotkvd:0.2.0
          env:
            - {name: HOTKV_CONFIG, value: /etc/hotkv/config/hotkv.toml}
            - {name: HOTKV_LOG_FORMAT, value: json}
          ports:
            - {name: resp, containerPort: 6379}
            - {name: http, containerPort: 9380}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          # Not /healthz: a restart would not bring a shard back.
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # It goes on serving until the Service has stopped sending it connections.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 768Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/hotkv/config, readOnly: true}
            - {name: secrets, mountPath: /etc/hotkv/secrets, readOnly: true}
      volumes:
        - {name: config, configMap: {name: hotkv}}
        - {name: secrets, secret: {secretName: hotkv}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hotkv
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: hotkv}
---
# One Valkey, to start with. It has no replica, so checks fail while it restarts. For failover, run the same image under
# your own Sentinel or cluster set-up, name that in `url` above, and delete these last two objects.
apiVersion: v1
kind: Service
metadata:
  name: hotkv-valkey
spec:
  selector: {app.kubernetes.io/name: hotkv-valkey}
  ports:
    - {name: resp, port: 6379, targetPort: resp}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hotkv-valkey
spec:
  replicas: 1
  serviceName: hotkv-valkey
  selector:
    matchLabels: {app.kubernetes.io/name: hotkv-valkey}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hotkv-valkey}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: hotkvd-valkey:0.2.0
          args: [--maxmemory, 400mb, --requirepass, $(PASSWORD)]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: hotkv, key: valkey}
          ports:
            - {name: resp, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: resp}
            periodSeconds: 2
          # A snapshot under load can double its memory.
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
