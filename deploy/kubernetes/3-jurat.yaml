apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: jurat}
spec:
  ttlSecondsAfterFinished: 60  # so that the next release can apply it again
  template:
    metadata: {labels: {app: migrate}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      restartPolicy: OnFailure
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
        - name: migrate
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          image: jurat
          command: [jurat, migrate]
          envFrom: [{configMapRef: {name: jurat}}, {secretRef: {name: providers, optional: true}}]
          env:
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: jurat, key: POSTGRES_PASSWORD}}}
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: jurat, key: REDIS_PASSWORD}}}
            - {name: JURAT_SECRET_KEY, valueFrom: {secretKeyRef: {name: jurat, key: JURAT_SECRET_KEY}}}
            - {name: JURAT_DB_URL, value: "postgresql://jurat:$(POSTGRES_PASSWORD)@postgres:5432/jurat"}
            - {name: JURAT_BROKER_URL, value: "redis://jurat:$(REDIS_PASSWORD)@redis:6379/0"}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
---
apiVersion: v1
kind: Service
metadata: {name: api, namespace: jurat}
spec:
  selector: {app: api}
  ports: [{port: 8000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: jurat}
spec:
  replicas: 1
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: tmp, emptyDir: {}}, {name: keys, secret: {secretName: signing, defaultMode: 288}}]
      containers:
        - name: api
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          image: jurat
          command: [jurat, serve, --host, 0.0.0.0, --port, "8000"]
          envFrom: [{configMapRef: {name: jurat}}, {secretRef: {name: providers, optional: true}}]
          env:
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: jurat, key: POSTGRES_PASSWORD}}}
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: jurat, key: REDIS_PASSWORD}}}
            - {name: JURAT_SECRET_KEY, valueFrom: {secretKeyRef: {name: jurat, key: JURAT_SECRET_KEY}}}
            - {name: JURAT_DB_URL, value: "postgresql://jurat:$(POSTGRES_PASSWORD)@postgres:5432/jurat"}
            - {name: JURAT_BROKER_URL, value: "redis://jurat:$(REDIS_PASSWORD)@redis:6379/0"}
            - {name: JURAT_METRICS_TOKEN, valueFrom: {secretKeyRef: {name: jurat, key: JURAT_METRICS_TOKEN}}}
            - {name: JURAT_SIGNING_KEY, value: /keys/signing.pem}
          readinessProbe: {httpGet: {path: /readyz, port: 8000}}
          livenessProbe: {httpGet: {path: /healthz, port: 8000}, initialDelaySeconds: 30, timeoutSeconds: 5}
          resources: {requests: {cpu: 250m, memory: 256Mi}}
          volumeMounts: [{name: tmp, mountPath: /tmp}, {name: keys, mountPath: /keys, readOnly: true}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: jurat}
spec:
  replicas: 2
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
        - name: worker
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          image: jurat
          command: [jurat, worker]
          envFrom: [{configMapRef: {name: jurat}}, {secretRef: {name: providers, optional: true}}]
          env:
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: jurat, key: POSTGRES_PASSWORD}}}
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: jurat, key: REDIS_PASSWORD}}}
            - {name: JURAT_SECRET_KEY, valueFrom: {secretKeyRef: {name: jurat, key: JURAT_SECRET_KEY}}}
            - {name: JURAT_DB_URL, value: "postgresql://jurat:$(POSTGRES_PASSWORD)@postgres:5432/jurat"}
            - {name: JURAT_BROKER_URL, value: "redis://jurat:$(REDIS_PASSWORD)@redis:6379/0"}
          livenessProbe: {exec: {command: [sh, -c, "find /tmp/alive -mmin -1 | grep -q ."]}, initialDelaySeconds: 30}
          resources: {requests: {cpu: "1", memory: 256Mi}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sandbox, namespace: jurat}
spec:
  replicas: 1
  selector: {matchLabels: {app: sandbox}}
  template:
    metadata: {labels: {app: sandbox}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: tmp, emptyDir: {sizeLimit: 64Mi}}]
      containers:
        - name: sandbox
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          image: jurat
          command: [jurat, sandbox-worker, --concurrency, "2"]
          env:
            - {name: SANDBOX_REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: jurat, key: SANDBOX_REDIS_PASSWORD}}}
            # By address, since it has no DNS.
            - {name: JURAT_BROKER_URL, value: "redis://sandbox:$(SANDBOX_REDIS_PASSWORD)@$(REDIS_SERVICE_HOST):6379/0"}
            - {name: JURAT_HEARTBEAT_FILE, value: /tmp/alive}
          livenessProbe: {exec: {command: [sh, -c, "find /tmp/alive -mmin -1 | grep -q ."]}, initialDelaySeconds: 30}
          resources: {requests: {cpu: 500m}, limits: {memory: 2Gi}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
