apiVersion: v1
kind: Service
metadata: {name: postgres, namespace: jurat}
spec:
  selector: {app: postgres}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres, namespace: jurat}
spec:
  replicas: 1
  selector: {matchLabels: {app: postgres}}
  serviceName: postgres
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}
  template:
    metadata: {labels: {app: postgres}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: tmp, emptyDir: {}}, {name: shm, emptyDir: {medium: Memory, sizeLimit: 256Mi}}]
      containers:
        - name: postgres
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          image: postgres:17
          env:
            - {name: POSTGRES_USER, value: jurat}
            - {name: PGDATA, value: /var/lib/postgresql/data/jurat}
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: jurat, key: POSTGRES_PASSWORD}}}
          readinessProbe: {exec: {command: [pg_isready, --host, 127.0.0.1, --username, jurat]}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: tmp, mountPath: /tmp, subPath: tmp}
            - {name: tmp, mountPath: /var/run/postgresql, subPath: run}
            - {name: shm, mountPath: /dev/shm}
---
apiVersion: v1
kind: Service
metadata: {name: redis, namespace: jurat}
spec:
  selector: {app: redis}
  ports: [{port: 6379}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: redis, namespace: jurat}
spec:
  replicas: 1
  selector: {matchLabels: {app: redis}}
  strategy: {type: Recreate}
  template:
    metadata: {labels: {app: redis}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
        - name: redis
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          image: redis:7
          command: [
            redis-server, --save, "",
            --user, default, "off",
            --user, jurat, "on", ">$(REDIS_PASSWORD)", "~*", "&*", "+@all",
            --user, sandbox, "on", ">$(SANDBOX_REDIS_PASSWORD)", "~jurat-sandbox:*",
            +ping, +hello, +select, "+client|setinfo", +time, +multi, +exec, +watch, +unwatch, +get, +set, +del, +exists, +expire,
            +brpop, +lpush, +rpush, +llen, +sadd, +smembers, +hget, +hset, +hdel, +zadd, +zrem, +zrange, +zremrangebyscore, +evalsha, "+script|load"]
          env:
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: jurat, key: REDIS_PASSWORD}}}
            - {name: SANDBOX_REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: jurat, key: SANDBOX_REDIS_PASSWORD}}}
          readinessProbe: {tcpSocket: {port: 6379}}
          resources: {requests: {memory: 128Mi}, limits: {memory: 2Gi}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
