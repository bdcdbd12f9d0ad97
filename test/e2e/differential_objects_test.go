package e2e_test

// subject is an object whose parts vary. Each @ in its template stands for one of the settings,
// in order. A setting has several forms, in which $V is a number that commits and edits change.
// A form that starts with ! is one that server-side apply refuses.
type subject struct {
	resource string
	template string
	settings [][]string
}

var someLabels = []string{"", "labels: {tier: t$V},", "labels: {tier: t$V, team: a},"}

var subjects = []subject{
	{
		resource: "deployments",
		template: `{apiVersion: apps/v1, kind: Deployment, metadata: {@ name: $NAME}, spec: {@ @ selector: {matchLabels: {app: web}},
  template: {metadata: {@ labels: {app: web}}, spec: {@ @ @ @ containers: [{@ @ @ @ @ @ name: web}, @]}}}}`,
		settings: [][]string{
			someLabels,
			{"", "replicas: $V,"},
			{"", "strategy: {type: Recreate},", "strategy: {},", "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: $V}},"},
			{"", "annotations: {checksum: c$V},"},
			{"", "serviceAccountName: s$V,", "serviceAccount: s$V,"},
			{"", "nodeSelector: {disk: d$V},", "nodeSelector: {disk: d$V, zone: a},", "nodeSelector: {},"},
			{"", "tolerations: [{key: gpu, value: g$V}],", "tolerations: [{operator: Exists}],", "tolerations: [],"},
			{
				"", "volumes: [{name: data, emptyDir: {}}],", "volumes: [{name: data, configMap: {name: c$V}}],",
				"volumes: [{name: data, secret: {secretName: s$V}}, {name: tmp}],",
			},
			{"image: 'web:$V',"},
			{"", "args: [--level, '$V'],", "args: [],", "command: [serve], args: [--quick],"},
			{
				"", "env: [{name: MODE, value: m$V}],", "env: [{name: EXTRA, value: e}, {name: MODE, value: m$V}],",
				"env: [{name: MODE, valueFrom: {secretKeyRef: {name: s$V, key: mode}}}],", "env: [{name: MODE}],",
				"!env: [{name: MODE, value: first}, {name: MODE, value: m$V}],",
			},
			{
				"", "ports: [{name: http, containerPort: 8$V}],", "ports: [{containerPort: 8$V}],", "ports: [{containerPort: 8$V, hostPort: 80, protocol: TCP}],",
				"ports: [{name: dns, containerPort: 53, protocol: UDP}, {name: dns-tcp, containerPort: 53}],",
				"!ports: [{name: http, containerPort: 81}, {name: metrics, containerPort: 81}],",
			},
			{
				"", "livenessProbe: {httpGet: {port: 8$V}},", "livenessProbe: {tcpSocket: {port: 8$V}, periodSeconds: 5},",
				"livenessProbe: {exec: {command: [check, '$V']}},",
			},
			{"", "resources: {},", "resources: {limits: {cpu: $V000m}},", "resources: {requests: {memory: $VGi}, limits: {memory: 8Gi}},"},
			{"", "{name: proxy, image: 'proxy:$V'}"},
		},
	},
	{
		resource: "services",
		template: `{apiVersion: v1, kind: Service, metadata: {@ name: $NAME}, spec: {@ @ @ @}}`,
		settings: [][]string{
			someLabels,
			{"", "type: ClusterIP,", "type: NodePort,", "type: LoadBalancer, externalTrafficPolicy: Local,"},
			{"", "selector: {app: a$V},", "selector: {app: a$V, track: stable},"},
			{"", "sessionAffinity: ClientIP,"},
			{
				"ports: [{name: http, port: 8$V, targetPort: 80}]", "ports: [{name: http, port: 81, targetPort: 9$V}]", "ports: [{port: 81}]",
				"ports: [{name: http, port: 81, protocol: TCP}]", "ports: [{port: 8$V, targetPort: web}]",
				"ports: [{name: admin, port: 9000}, {name: http, port: 8$V, targetPort: web}]",
				"ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53}]",
			},
		},
	},
	{
		resource: "jobs",
		template: `{apiVersion: batch/v1, kind: Job, metadata: {@ name: $NAME}, spec: {@ @ @
  template: {metadata: {labels: {app: job}}, spec: {restartPolicy: Never, containers: [{name: main, image: job}]}}}}`,
		settings: [][]string{
			{"labels: {tier: t$V},", "labels: {tier: t$V, team: a},"},
			{"", "backoffLimit: $V,"},
			{"", "activeDeadlineSeconds: 60$V,"},
			{"", "suspend: true,", "suspend: false,"},
		},
	},
	{
		resource: "networkpolicies",
		template: `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {@ name: $NAME}, spec: {@ @ @ policyTypes: [Ingress, Egress]}}`,
		settings: [][]string{
			someLabels,
			{"podSelector: {},", "podSelector: {matchLabels: {app: a$V}},"},
			{
				"", "ingress: [],", "ingress: [{}],", "ingress: null,", "ingress: [{from: [{podSelector: {}}]}],",
				"ingress: [{from: [{namespaceSelector: {}}], ports: [{port: 8$V}]}],",
			},
			{"", "egress: [{}],", "egress: [{ports: [{port: 5$V, protocol: UDP}]}],"},
		},
	},
	{
		resource: "secrets",
		template: `{apiVersion: v1, kind: Secret, @ metadata: {@ name: $NAME}}`,
		settings: [][]string{
			{"", "data: {user: YWRtaW4=},", "stringData: {password: p$V},", "data: {user: YWRtaW4=}, stringData: {password: p$V},"},
			someLabels,
		},
	},
	{
		resource: "gadgets.$NS.example.com",
		template: `{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {@ name: $NAME}, spec: {@ @ @ @ @ @ @ model: x}}`,
		settings: [][]string{
			someLabels,
			{"", "colour: c$V,", "colour: '',", "!colour: null,"},
			{"", "mode: m$V,"},
			{"", "tags: [a],", "tags: [a, b],", "tags: [b],"},
			{"", "parts: [{name: lid, size: $V}],", "parts: [{name: lid}, {name: base, size: $V}],"},
			{"", "store: {disk: d$V},", "store: {bucket: b$V},"},
			{"", "backup: {hour: $V},", "backup: {},", "backup: {hour: 1, copies: $V},"},
			{"", "values: {image: {tag: t$V}},", "values: {image: {tag: t$V, pull: false}, list: [1, 2]},"},
		},
	},
}

// gadgetCRD has a default, a set, a list with keys, a choice of one in two, a setting with a default in it, and a field without a schema.
const gadgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.$NS.example.com},
  spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      model: {type: string}, colour: {type: string}, mode: {type: string, default: plain},
      tags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
      parts: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
        items: {type: object, required: [name], properties: {name: {type: string}, size: {type: integer, default: 7}}}},
      store: {type: object, properties: {disk: {type: string}, bucket: {type: string}},
        x-kubernetes-validations: [{rule: "has(self.disk) != has(self.bucket)"}]},
      backup: {type: object, properties: {hour: {type: integer}, copies: {type: integer, default: 7}}},
      values: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}}]}}`
