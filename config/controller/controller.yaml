apiVersion: apps/v1
kind: Deployment
metadata:
  name: flotilla
  namespace: argocd
  labels: {app.kubernetes.io/name: flotilla}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: flotilla}
  template:
    metadata:
      labels: {app.kubernetes.io/name: flotilla}
    spec:
      serviceAccountName: flotilla
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: flotilla
        image: flotilla
        args: [controller, --leader-elect, --namespace=$(POD_NAMESPACE)]
        env:
        - name: POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        ports:
        - {name: webhook, containerPort: 7000}
        - {name: metrics, containerPort: 8080}
        - {name: probes, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: probes}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: probes}
        resources:
          requests: {cpu: 250m, memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: git-packs, mountPath: /tmp}
      volumes:
      - {name: git-packs, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: flotilla
  namespace: argocd
  labels: {app.kubernetes.io/name: flotilla}
spec:
  selector: {app.kubernetes.io/name: flotilla}
  ports:
  - {name: webhook, port: 7000, targetPort: webhook}
  - {name: metrics, port: 8080, targetPort: metrics}
