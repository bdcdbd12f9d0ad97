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
      annotations: {kubectl.kubernetes.io/default-container: flotilla}
    spec:
      serviceAccountName: flotilla
      # A plugin's sidecar runs what repositories hold, so only the controller's container mounts the token.
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
      - name: copy-plugin-server
        image: flotilla
        args: [plugin-server, copy, /var/run/argocd]
        resources:
          requests: {cpu: 250m, memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: var-files, mountPath: /var/run/argocd}
      containers:
      - name: flotilla
        image: flotilla
        args: [controller, --leader-elect, --namespace=$(POD_NAMESPACE)]
        env:
        - name: POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        - name: POD_NAME
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - {name: ARGOCD_PLUGINSOCKFILEPATH, value: /home/argocd/cmp-server/plugins}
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
        - {name: plugins, mountPath: /home/argocd/cmp-server/plugins, readOnly: true}
        - {name: controller-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
      - {name: git-packs, emptyDir: {}}
      # Plugins' sidecars mount these two, by the names that they have in Argo CD.
      - {name: var-files, emptyDir: {}}
      - {name: plugins, emptyDir: {}}
      - name: controller-token
        projected:
          sources:
          - serviceAccountToken: {path: token}
          - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
          - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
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
