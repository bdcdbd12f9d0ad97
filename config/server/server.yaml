apiVersion: apps/v1
kind: Deployment
metadata:
  name: flotilla-server
  namespace: argocd
  labels: {app.kubernetes.io/name: flotilla-server}
spec:
  # There is one pod, since it holds the sessions.
  selector:
    matchLabels: {app.kubernetes.io/name: flotilla-server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: flotilla-server}
    spec:
      serviceAccountName: flotilla-server
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: server
        image: flotilla
        args: [server, --namespace=$(POD_NAMESPACE)]
        env:
        - name: POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        ports:
        - {name: http, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /healthz, port: http}
        resources:
          requests: {cpu: 100m, memory: 256Mi}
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
  name: flotilla-server
  namespace: argocd
  labels: {app.kubernetes.io/name: flotilla-server}
spec:
  selector: {app.kubernetes.io/name: flotilla-server}
  ports:
  - {name: http, port: 80, targetPort: http}
