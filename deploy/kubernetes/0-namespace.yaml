apiVersion: v1
kind: Namespace
metadata:
  name: jurat
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: jurat, namespace: jurat}
data:
  JURAT_AUTH: enforced
  JURAT_HOME: /tmp/home
  JURAT_HEARTBEAT_FILE: /tmp/alive
  JURAT_PUBLIC_URL: http://127.0.0.1:8000
