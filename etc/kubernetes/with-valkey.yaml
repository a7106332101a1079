# Daemons that store nothing, in front of a Valkey primary and its replica. Three Sentinels promote the replica when the
# primary is lost. docs/containers.md has the steps, and the Secret that this needs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hotkv
data:
  # The daemons reload when a change arrives.
  hotkv.toml: |
    # Raise this with every change of a limiter.
    revision = 1

    # The Sentinels' URLs hold their password, so they are in the Deployment's HOTKV_CLUSTER_URL.
    [cluster]
    sentinel = "hotkv"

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
          image: hotkvd:0.3.0
          env:
            - {name: HOTKV_CONFIG, value: /etc/hotkv/config/hotkv.toml}
            - {name: HOTKV_LOG_FORMAT, value: json}
            # It goes into URLs, so keep it to letters and digits.
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: hotkv, key: valkey}
            - name: HOTKV_CLUSTER_URL
              value: "redis://:$(PASSWORD)@hotkv-sentinel-0:26379,\
                redis://:$(PASSWORD)@hotkv-sentinel-1:26379,\
                redis://:$(PASSWORD)@hotkv-sentinel-2:26379"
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
# Each server and each Sentinel has a Service of its own, whose name and address outlast the pod. A headless Service's
# name would vanish with the pod, and then lead to the old address for as long as DNS caches it.
apiVersion: v1
kind: Service
metadata:
  name: hotkv-valkey-0
spec:
  selector: {statefulset.kubernetes.io/pod-name: hotkv-valkey-0}
  publishNotReadyAddresses: true
  ports:
    - {name: resp, port: 6379, targetPort: resp}
---
apiVersion: v1
kind: Service
metadata:
  name: hotkv-valkey-1
spec:
  selector: {statefulset.kubernetes.io/pod-name: hotkv-valkey-1}
  publishNotReadyAddresses: true
  ports:
    - {name: resp, port: 6379, targetPort: resp}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hotkv-valkey
spec:
  # The script below and the Services above are written for two servers.
  replicas: 2
  serviceName: hotkv-valkey
  podManagementPolicy: Parallel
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
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {app.kubernetes.io/name: hotkv-valkey}
      containers:
        - name: valkey
          image: hotkvd-valkey:0.3.0
          workingDir: /data
          command:
            - bash
            - -c
            - |
              trap exit TERM
              ask() { timeout 3 redis-cli -h "$@"; }
              # The server that at least two Sentinels name.
              find_primary() {
                for n in 0 1 2; do
                  ask "hotkv-sentinel-$n" -p 26379 sentinel get-master-addr-by-name hotkv
                done | grep '^hotkv-valkey-' | sort | uniq -d
              }
              other=hotkv-valkey-0
              [[ $POD != "$other" ]] || other=hotkv-valkey-1

              # A primary that has lost its volume would wipe its replica. It stays down until that has been promoted.
              while true; do
                case $(find_primary) in
                  "$other") role=(--replicaof "$other" 6379); break ;;
                  "$POD") [[ -e has-data || $(ask "$other" dbsize) == 0 ]] && break ;;
                esac
                echo "Waiting for the Sentinels to name a primary that has the data."
                sleep 1
              done
              exec valkey-server --loadmodule /usr/lib/hotkv/hotkv-module.so --appendonly yes \
                --maxmemory 400mb --maxmemory-policy noeviction \
                --lazyfree-lazy-user-del yes --lazyfree-lazy-server-del yes \
                --requirepass "$REDISCLI_AUTH" --masterauth "$REDISCLI_AUTH" \
                --replica-announce-ip "$POD" --replica-priority 0 "${role[@]}"
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: hotkv, key: valkey}
          ports:
            - {name: resp, containerPort: 6379}
          # A replica is ready once it has the primary's data. Until then its priority of 0 keeps it from being promoted.
          readinessProbe:
            exec:
              command:
                - bash
                - -c
                - |
                  redis-cli -h "$POD" info replication | grep -E '^(role:master|master_link_status:up)' &&
                    touch has-data && redis-cli -e -h "$POD" config set replica-priority 100
            periodSeconds: 2
            timeoutSeconds: 5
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
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hotkv-valkey
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: hotkv-valkey}
---
apiVersion: v1
kind: Service
metadata:
  name: hotkv-sentinel-0
spec:
  selector: {statefulset.kubernetes.io/pod-name: hotkv-sentinel-0}
  publishNotReadyAddresses: true
  ports:
    - {name: resp, port: 26379, targetPort: resp}
---
apiVersion: v1
kind: Service
metadata:
  name: hotkv-sentinel-1
spec:
  selector: {statefulset.kubernetes.io/pod-name: hotkv-sentinel-1}
  publishNotReadyAddresses: true
  ports:
    - {name: resp, port: 26379, targetPort: resp}
---
apiVersion: v1
kind: Service
metadata:
  name: hotkv-sentinel-2
spec:
  selector: {statefulset.kubernetes.io/pod-name: hotkv-sentinel-2}
  publishNotReadyAddresses: true
  ports:
    - {name: resp, port: 26379, targetPort: resp}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hotkv-sentinel
spec:
  # A failover needs two of the three.
  replicas: 3
  serviceName: hotkv-sentinel
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: hotkv-sentinel}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hotkv-sentinel}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {app.kubernetes.io/name: hotkv-sentinel}
      containers:
        - name: sentinel
          image: hotkvd-valkey:0.3.0
          workingDir: /data
          command:
            - bash
            - -c
            - |
              set -e
              # A Sentinel keeps what it has learnt in its config file. That part stays, and the settings are written anew.
              if [[ -e sentinel.conf ]]; then
                state=$(grep -E '^sentinel (monitor|known-[a-z]+|[a-z]+-epoch) ' sentinel.conf)
              elif [[ $(timeout 3 redis-cli -h hotkv-valkey-1 role) == master* ]]; then
                state="sentinel monitor hotkv hotkv-valkey-1 6379 2"
              else
                state="sentinel monitor hotkv hotkv-valkey-0 6379 2"
              fi
              cat >sentinel.new <<END
              requirepass "$REDISCLI_AUTH"
              sentinel myid $(sha1sum <<<"$POD" | cut -c 1-40)
              sentinel resolve-hostnames yes
              sentinel announce-hostnames yes
              sentinel announce-ip $POD
              $state
              sentinel auth-pass hotkv "$REDISCLI_AUTH"
              sentinel down-after-milliseconds hotkv 3000
              sentinel failover-timeout hotkv 10000
              END
              sync sentinel.new
              mv sentinel.new sentinel.conf
              exec valkey-server sentinel.conf --sentinel
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: hotkv, key: valkey}
          ports:
            - {name: resp, containerPort: 26379}
          readinessProbe:
            tcpSocket: {port: resp}
            periodSeconds: 2
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 128Mi}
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
          requests: {storage: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hotkv-sentinel
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: hotkv-sentinel}
