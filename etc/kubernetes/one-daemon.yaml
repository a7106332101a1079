# One daemon with its store on a volume. docs/containers.md has the steps, and the Secret that this needs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hotkv
data:
  # The daemon reloads when a change arrives.
  hotkv.toml: |
    [ratelimit]
    # docs/choosing.md says how much memory the container needs for this.
    max_memory = "256MiB"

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
kind: StatefulSet
metadata:
  name: hotkv
spec:
  # A second daemon would count by itself, and double every limit. For more than one, use with-valkey.yaml.
  replicas: 1
  serviceName: hotkv
  selector:
    matchLabels: {app.kubernetes.io/name: hotkv}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hotkv}
    spec:
      # After trouble with the disk, a stop may have to save every key.
      terminationGracePeriodSeconds: 300
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: hotkvd
          image: hotkvd:0.3.0
          env:
            - {name: HOTKV_CONFIG, value: /etc/hotkv/config/hotkv.toml}
            # The volume's top folder belongs to root, so the daemon makes one of its own.
            - {name: HOTKV_DATA_DIR, value: /var/lib/hotkvd/data}
            - {name: HOTKV_LOG_FORMAT, value: json}
          ports:
            - {name: resp, containerPort: 6379}
            - {name: http, containerPort: 9380}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          # Not /healthz: a daemon whose disk fails holds changes that a restart would lose.
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/hotkv/config, readOnly: true}
            - {name: secrets, mountPath: /etc/hotkv/secrets, readOnly: true}
            - {name: data, mountPath: /var/lib/hotkvd}
      volumes:
        - {name: config, configMap: {name: hotkv}}
        - {name: secrets, secret: {secretName: hotkv}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
