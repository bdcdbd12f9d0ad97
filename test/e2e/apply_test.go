package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func withContainer(fields string) string {
	return deployment("web", "spec: {template: {spec: {containers: [{name: web, image: web, "+fields+"}]}}}")
}

func service(ports string) string {
	return with("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: " + ports + "}}")
}

func policy(ingress string) string {
	return with(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web},
  spec: {podSelector: {}, policyTypes: [Ingress], ingress: ` + ingress + `}}`)
}

// typedCRD defines Widget with the given properties in its spec.
func typedCRD(properties string) string {
	return with(widgetCRD, "spec: {versions: ["+widgetVersion("v1", true, properties)+"]}")
}

func widgetVersion(name string, stored bool, properties string) string {
	return fmt.Sprintf(`{name: %s, served: true, storage: %t, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
  status: {type: object, properties: {seen: {type: boolean}}}, spec: {type: object, properties: {size: {type: integer}, %s}}}}}}`,
		name, stored, properties)
}

// deployVersion pushes the one file of the app a, and waits until that commit is Synced.
func (w *world) deployVersion(documents ...string) *v1alpha1.Application {
	w.Helper()
	return w.app("a", at(w.push(files{"a/all.yaml": join(documents...)})), synced)
}

func TestChangesToAdoptedObjects(t *testing.T) {
	const container = ".spec.template.spec.containers[0]"
	cases := []struct{ ref, before, after, path, want string }{
		{"networkpolicies/web", policy("[{}]"), policy("[]"), ".spec.ingress", ""},
		{"services/web", service("[{name: http, port: 80}]"), service("[{name: http, port: 81}]"), ".spec.ports[*].targetPort", "81"},
		{"configmaps/web", configMap("web", "a", "data: {old: a}"), configMap("web", "a"), ".data", `{"value":"a"}`},
		{"deployments/web", deployment("web"), deployment("web", "spec: {strategy: {type: Recreate}}"), ".spec.strategy", `{"type":"Recreate"}`},
		{
			"deployments/env",
			with(withContainer("env: [{name: MODE, value: a}]"), "metadata: {name: env}"),
			with(withContainer("env: [{name: MODE, valueFrom: {secretKeyRef: {name: web, key: mode}}}]"), "metadata: {name: env}"),
			container + ".env[0]", `{"name":"MODE","valueFrom":{"secretKeyRef":{"key":"mode","name":"web"}}}`,
		},
		{
			"deployments/probe",
			with(withContainer("livenessProbe: {httpGet: {port: 80}}"), "metadata: {name: probe}"),
			with(withContainer("livenessProbe: {tcpSocket: {port: 80}}"), "metadata: {name: probe}"),
			container + ".livenessProbe['httpGet', 'tcpSocket']", `{"port":80}`,
		},
	}
	for _, o := range origins {
		t.Run(o.name, func(t *testing.T) {
			w := newWorld(t)
			var before, after []string
			for _, c := range cases {
				o.create(w, c.before)
				before = append(before, c.before)
				after = append(after, c.after)
			}
			ignoring := "spec: {ignoreDifferences: [{group: networking.k8s.io, kind: NetworkPolicy, jsonPointers: [/metadata/labels]}]}"
			w.deploy("a", files{"a/all.yaml": join(before...)}, noRetry, ignoring)
			uid := w.uid("deployments/web")

			w.kill()
			revision := w.commit(files{"a/all.yaml": join(after...)})
			w.start()
			w.app("a", at(revision), synced, noConditions)
			for _, c := range cases {
				assert.Equal(t, c.want, w.field(c.ref, c.path), c.ref)
			}
			assert.Equal(t, uid, w.uid("deployments/web"))
		})
	}
}

func TestWhatGitNeverDeclaredSurvivesAdoption(t *testing.T) {
	w := newWorld(t)
	createAs("kubectl-create")(w, configMap("web", "a", "data: {theirs: kept}"))
	w.deploy("a", files{"a/all.yaml": configMap("web", "a")})
	w.deployVersion(configMap("web", "a", "data: null"))
	assert.Equal(t, `{"theirs":"kept"}`, w.field("configmaps/web", ".data"))
}

func TestRepeatedKeysAreDeployedWithAWarning(t *testing.T) {
	w := newWorld(t)
	const container = ".spec.template.spec.containers[0]"
	twice := withContainer("env: [{name: MODE, value: a}, {name: MODE, value: b}]")
	w.deploy("a", files{"a/all.yaml": twice}, noRetry)
	w.app("a", condition(v1alpha1.ConditionDuplicateEntryWarning, "Deployment", "MODE", "all.yaml"))
	assert.Equal(t, "a b", w.field("deployments/web", container+".env[*].value"))

	w.restart()
	w.rests("a")
	w.app("a", condition(v1alpha1.ConditionDuplicateEntryWarning, "MODE"))
	w.edit("deployments/web", "spec: {template: {spec: {containers: [{name: web, image: edited}]}}}")
	w.awaitField("deployments/web", container+".env[*].value", "a b")

	w.deployVersion(withContainer("ports: [{name: http, containerPort: 80}, {name: metrics, containerPort: 80}]"))
	w.app("a", condition(v1alpha1.ConditionDuplicateEntryWarning, "containerPort=80"))
	assert.Equal(t, "http metrics", w.field("deployments/web", container+".ports[*].name"))
	assert.Empty(t, w.field("deployments/web", container+".env"))

	w.deployVersion(withContainer("ports: [{name: http, containerPort: 80}]"))
	w.app("a", noConditions)
	assert.Equal(t, "http", w.field("deployments/web", container+".ports[*].name"))
}

func TestBindingIsMadeAnewForAnotherRole(t *testing.T) {
	binding := func(kind, role string) string {
		return with(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: web},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %s}}`, kind, role))
	}
	w := newWorld(t)
	w.deploy("a", files{"a/all.yaml": binding("ClusterRole", "view")}, noRetry)
	w.deployVersion(binding("ClusterRole", "edit"))
	assert.Equal(t, "edit", w.field("rolebindings/web", ".roleRef.name"))
	w.plane.awaitEvent("a", "to change its roleRef")

	uid := w.uid("rolebindings/web")
	w.push(files{"a/all.yaml": binding("Roll", "view")})
	w.app("a", operation(v1alpha1.OperationFailed, "Roll"))
	assert.Equal(t, uid, w.uid("rolebindings/web"), "the old one stays if the new one is invalid")
}

func TestNullInACustomResourceRemovesTheField(t *testing.T) {
	w := newWorld(t)
	w.apply(typedCRD("colour: {type: string}"))
	const document = "apiVersion: $NS.example.com/v1\nkind: Widget\nmetadata: {name: one}\nspec: {size: 1, colour: %s}\n"
	w.deploy("a", files{"a/all.yaml": fmt.Sprintf(document, "null")})
	for colour, want := range map[string]string{"red": `{"colour":"red","size":1}`, "null": `{"size":1}`} {
		w.deployVersion(fmt.Sprintf(document, "blue"))
		w.deployVersion(fmt.Sprintf(document, colour))
		assert.Equal(t, want, w.field(oneWidget, ".spec"))
	}
}

func TestFieldThatWasEditedByHandGoesWhenGitDropsIt(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/all.yaml": configMap("web", "a", "data: {old: a}")}, noSelfHeal)
	w.kill()
	w.edit("configmaps/web", "data: {old: by-hand, theirs: kept}")
	revision := w.commit(files{"a/all.yaml": configMap("web", "a")})
	w.start()
	w.app("a", at(revision), synced)
	assert.Equal(t, `{"theirs":"kept","value":"a"}`, w.field("configmaps/web", ".data"))
}

func TestServicePortThatWasEditedByHandIsHealed(t *testing.T) {
	for _, name := range []string{"name: http,", ""} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy("a", files{"a/all.yaml": service("[{" + name + " port: 80}]")}, noRetry)
			w.edit("services/web", "spec: {ports: [{"+name+" port: 81}]}")
			w.awaitField("services/web", ".spec.ports[*].port", "80")
			w.app("a", synced, noConditions)
		})
	}
}

func TestPortThatWasRenumberedByHandLosesWhatGitDrops(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want string }{
		"its name too":    {"name: http,", "", `{"port":81,"protocol":"TCP","targetPort":81}`},
		"it keeps a name": {"name: http,", "name: http,", `{"name":"http","port":81,"protocol":"TCP","targetPort":81}`},
		"it has no name":  {"", "", `{"port":81,"protocol":"TCP","targetPort":81}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy("a", files{"a/all.yaml": service("[{" + c.before + " port: 80, targetPort: web}]")}, noRetry, noSelfHeal)
			w.edit("services/web", "spec: {ports: [{"+c.before+" port: 81, targetPort: web}]}")
			w.app("a", outOfSync)
			w.deployVersion(service("[{" + c.after + " port: 81}]"))
			assert.Equal(t, c.want, w.field("services/web", ".spec.ports[0]"))
		})
	}
}

// The object's maker owns the defaults in a setting, and none of git's fields once git has changed their values.
func TestDroppedSettingGoesWithItsDefaultsAndLeavesWhatOthersSet(t *testing.T) {
	const container = ".spec.template.spec.containers[0]"
	for name, c := range map[string]struct{ made, first, second, path, want string }{
		"defaults": {
			"livenessProbe: {httpGet: {port: 81}}", "livenessProbe: {httpGet: {port: 81}}", "livenessProbe: {httpGet: {port: 82}}",
			".livenessProbe", "",
		},
		"a rest that cannot stand alone": {
			"livenessProbe: {httpGet: {port: 81, path: /up}}", "livenessProbe: {httpGet: {port: 81}}", "livenessProbe: {httpGet: {port: 82}}",
			".livenessProbe", "",
		},
		"only the part of it that cannot": {
			"lifecycle: {preStop: {httpGet: {port: 81, path: /stop}}, postStart: {sleep: {seconds: 1}}}",
			"lifecycle: {preStop: {httpGet: {port: 81}}}", "lifecycle: {preStop: {httpGet: {port: 82}}}",
			".lifecycle", `{"postStart":{"sleep":{"seconds":1}}}`,
		},
		"a limit that git never had": {
			"resources: {limits: {cpu: '1', memory: 1Gi}}", "resources: {limits: {cpu: '1'}}", "resources: {limits: {cpu: '1'}}, tty: true",
			".resources", `{"limits":{"memory":"1Gi"}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			createAs("kubectl-create")(w, withContainer(c.made))
			w.deploy("a", files{"a/all.yaml": withContainer(c.first)}, noRetry)
			w.deployVersion(withContainer(c.second))
			w.deployVersion(withContainer(""))
			assert.Equal(t, c.want, w.field("deployments/web", container+c.path))
		})
	}
}

func TestSettingsThatLeaveGitTogetherAreJudgedApart(t *testing.T) {
	w := newWorld(t)
	w.apply(typedCRD(`backup: {type: object, properties: {hour: {type: integer}, copies: {type: integer, default: 7}}},
  tls: {type: object, properties: {cert: {type: string}, key: {type: string}}, x-kubernetes-validations: [{rule: "has(self.cert) == has(self.key)"}]}`))
	w.await(func() error {
		return w.cluster.Client.Create(w.Context(), w.decode(widget("spec: {size: 1, backup: {hour: 1}, tls: {cert: a, key: b}}")))
	})
	w.deploy("a", files{"a/all.yaml": widget("spec: {size: 1, backup: {hour: 2}, tls: {cert: a}}")}, noRetry)
	w.deployVersion(widget("spec: {size: 1}"))
	assert.Equal(t, `{"size":1}`, w.field(oneWidget, ".spec"))
}

func TestOnlyTheValueThatNeedsADroppedFieldGoesWithIt(t *testing.T) {
	w := newWorld(t)
	w.apply(typedCRD(`backup: {type: object, properties: {hour: {type: integer}, keep: {type: integer}, target: {type: string}},
  x-kubernetes-validations: [{rule: "!has(self.keep) || has(self.hour)", fieldPath: .keep, message: only allowed with hour}]}`))
	w.await(func() error {
		return w.cluster.Client.Create(w.Context(), w.decode(widget("spec: {size: 1, backup: {hour: 1, keep: 7, target: theirs}}")))
	})
	w.deploy("a", files{"a/all.yaml": widget("spec: {size: 1, backup: {hour: 1}}")}, noRetry)
	w.deployVersion(widget("spec: {size: 2, backup: {hour: 1}}"))
	w.deployVersion(widget("spec: {size: 2}"))
	assert.Equal(t, `{"backup":{"target":"theirs"},"size":2}`, w.field(oneWidget, ".spec"))
}

func TestElementsWithAnUnusualKeyAndADefaultFollowGit(t *testing.T) {
	w := newWorld(t)
	w.apply(typedCRD(`targets: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [bucket],
  items: {type: object, required: [bucket], properties: {
    bucket: {type: string}, region: {type: string}, tier: {type: string}, retries: {type: integer, default: 3}}}}`))
	w.await(func() error {
		return w.cluster.Client.Create(w.Context(), w.decode(widget("spec: {size: 1, targets: [{bucket: a, tier: cold, retries: 5}, {bucket: b}, {bucket: theirs}]}")))
	})
	w.deploy("a", files{"a/all.yaml": widget("spec: {size: 2, targets: [{bucket: a, tier: cold}, {bucket: b}]}")}, noRetry)
	w.restart()
	w.deployVersion(widget("spec: {size: 2, targets: [{bucket: a, region: eu}]}"))
	const want = `[{"bucket":"a","region":"%s","retries":5},{"bucket":"theirs","retries":3}]`
	assert.Equal(t, fmt.Sprintf(want, "eu"), w.field(oneWidget, ".spec.targets"), "an edited element loses what git dropped, and keeps what others set")
	w.deployVersion(widget("spec: {size: 2, targets: [{bucket: a, region: us}]}"))
	assert.Equal(t, fmt.Sprintf(want, "us"), w.field(oneWidget, ".spec.targets"))
	w.rests("a")
}

func TestRequestOfOthersAboveANewLimitFailsTheSync(t *testing.T) {
	w := newWorld(t)
	createAs("kubectl-create")(w, withContainer("resources: {requests: {cpu: '1', memory: 1Gi}}"))
	w.deploy("a", files{"a/all.yaml": withContainer("resources: {requests: {cpu: '1'}}")}, noRetry)
	w.deployVersion(withContainer("resources: {requests: {cpu: '1'}}, tty: true"))

	w.push(files{"a/all.yaml": withContainer("resources: {limits: {memory: 512Mi}}")})
	w.app("a", operation(v1alpha1.OperationFailed, "must be less than or equal to memory limit"))
	assert.Equal(t, "1Gi", w.field("deployments/web", ".spec.template.spec.containers[0].resources.requests.memory"))
}

func TestOneCommitAddsAFieldToACRDAndUsesIt(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/all.yaml": join(typedCRD(""), widget())}, noRetry)
	properties, values := "", ""
	// It is a race, so it is run several times.
	for n := range 5 {
		properties += fmt.Sprintf("field%d: {type: string}, ", n)
		values += fmt.Sprintf("field%d: set, ", n)
		app := w.deployVersion(typedCRD(properties), widget("spec: {"+values+"}"))
		assert.Equal(t, "set", w.field(oneWidget, fmt.Sprintf(".spec.field%d", n)))
		assert.Zero(t, app.Status.OperationState.Operation.Sync.AutoHealAttemptsCount)

		// Its operator writes at once, while a watch with the old schema may still be open.
		w.setStatus(oneWidget, fmt.Sprintf("{seen: %t}", n%2 == 0))
		app = w.settle("a")
		require.NoError(t, synced(app))
		assert.Zero(t, app.Status.OperationState.Operation.Sync.AutoHealAttemptsCount)
	}
	w.rests("a")
}

func TestSyncIsTriedAgainWhenItsCRDArrives(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/all.yaml": widget(), "crds/crd.yaml": widgetCRD})
	w.plane.apply(application("a", noRetry, noSelfHeal))
	w.app("a", operation(v1alpha1.OperationFailed, "install its CRD"))
	w.restart()

	w.plane.apply(application("crds"))
	w.app("a", synced, noConditions, operation(v1alpha1.OperationSucceeded))
}

func TestReplicasThatLeaveGitStayUnderAnAutoscaler(t *testing.T) {
	scaler := with(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {minReplicas: 3, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	three := deployment("web", "spec: {replicas: 3}")
	dropped := deployment("web", "spec: {replicas: null, minReadySeconds: 2}")
	cases := map[string]struct {
		outside, before, after []string
		want                   string
	}{
		"of the app":            {before: []string{three, scaler}, after: []string{dropped, scaler}, want: "3"},
		"of the same commit":    {before: []string{three}, after: []string{dropped, scaler}, want: "3"},
		"that someone else has": {outside: []string{scaler}, before: []string{three}, after: []string{dropped}, want: "3"},
		"but not without one":   {before: []string{three}, after: []string{dropped}, want: "1"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.apply(c.outside...)
			w.deploy("a", files{"a/all.yaml": join(c.before...)})
			w.kill()
			revision := w.commit(files{"a/all.yaml": join(c.after...)})
			w.start()
			w.app("a", at(revision), synced)
			w.rests("a")
			assert.Equal(t, c.want+" 2", w.field("deployments/web", ".spec['replicas', 'minReadySeconds']"))
		})
	}
}

func TestHooksWithTheSameOrALongGenerateNameEachRunOnce(t *testing.T) {
	w := newWorld(t)
	generated := func(prefix string) string {
		return with("metadata: {name: ''}", "metadata: {generateName: "+prefix+"}", argo("hook", "PreSync"))
	}
	const long = "payments-production-database-schema-migration-"
	w.commit(files{"a/all.yaml": join(
		configMap("web", "1"),
		configMap("", "first", generated("step-")), configMap("", "second", generated("step-")),
		job("x", generated(long)), job("x", generated(long)),
	)})
	w.plane.apply(application("a", noRetry))
	w.app("a", waiting("payments"))
	w.restart()

	jobs := strings.Fields(w.cluster.Kubectl(w, "", "get", "jobs", "-n", w.namespace, "-o", "jsonpath={.items[*].metadata.name}"))
	require.Len(t, jobs, 2)
	for _, name := range jobs {
		assert.Contains(t, name, long)
		w.finishJob(name, true)
	}
	w.app("a", synced, operation(v1alpha1.OperationSucceeded))
	values := w.cluster.Kubectl(w, "", "get", "configmaps", "-n", w.namespace, "-o", "jsonpath={.items[*].data.value}")
	assert.ElementsMatch(t, []string{"1", "first", "second"}, strings.Fields(values))
}

func TestObjectWithHelmsKeepPolicyOutlivesItsManifest(t *testing.T) {
	w := newWorld(t)
	precious := configMap("precious", "1", "metadata: {annotations: {helm.sh/resource-policy: keep}}")
	w.deploy("a", files{"a/all.yaml": join(configMap("web", "a"), precious)})
	w.deployVersion(configMap("web", "b"))
	w.app("a", condition(v1alpha1.ConditionKeptResourceWarning, "precious", "helm.sh/resource-policy"))
	assert.Equal(t, "1", w.value("precious"))

	w.edit("configmaps/precious", "metadata: {annotations: {helm.sh/resource-policy: null}}")
	w.awaitGone("configmaps/precious")
	w.app("a", synced, noConditions)
}

func TestWaveGoesOnPastAClaimThatWaitsForItsPod(t *testing.T) {
	w := newWorld(t)
	for _, mode := range []string{"WaitForFirstConsumer", "Immediate"} {
		name := strings.ToLower(mode)
		w.apply(with(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS-` + name + `},
  provisioner: example.com/disk, volumeBindingMode: ` + mode + `}`))
		claim := with(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: `+name+`},
  spec: {storageClassName: $NS-`+name+`, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, argo("sync-wave", "-1"))
		w.commit(files{name + "/all.yaml": join(claim, deployment(name))})
		w.plane.apply(application(name))
	}
	w.app("waitforfirstconsumer", synced, operation(v1alpha1.OperationSucceeded))
	w.app("immediate", waiting("PersistentVolumeClaim"))
}

func TestEveryCharacterArrivesWhole(t *testing.T) {
	w := newWorld(t)
	const document = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {value: \"a\\u0085b\\u007f\\u009f\\u2028\\ufeff\\uffff\\u00e9\\0\"}\n"
	w.deploy("a", files{"a/all.yaml": document}, noRetry)
	assert.Equal(t, "a\u0085b\u007f\u009f\u2028\ufeff\uffff\u00e9\x00", w.value("web"))
	w.rests("a")
}

func TestCustomResourceMovesToANewerVersion(t *testing.T) {
	w := newWorld(t)
	versions := widgetVersion("v1beta1", false, "") + ", " + widgetVersion("v1", true, "mode: {type: string, default: plain}")
	w.apply(with(widgetCRD, "spec: {versions: ["+versions+"]}"))
	old := widget("apiVersion: $NS.example.com/v1beta1")
	w.deploy("a", files{"a/all.yaml": old}, noRetry)
	uid := w.uid(oneWidget)

	for n, step := range [][2]string{{"{size: 2}", "plain 2"}, {"{size: 2, mode: fast}", "fast 2"}, {"{size: 3}", "plain 3"}} {
		status := w.mergePatch(fmt.Sprintf("status: {seen: %t}", n%2 == 0))
		require.NoError(t, w.cluster.Client.Status().Patch(t.Context(), w.decode(old), status, client.FieldOwner("its-operator")))
		w.deployVersion(widget("spec: " + step[0]))
		assert.Equal(t, step[1], w.field(oneWidget, ".spec['mode', 'size']"))
	}
	assert.Equal(t, uid, w.uid(oneWidget))
}

func TestOrdinaryChangeCostsOneDryRunAndOneApply(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/all.yaml": withContainer("env: [{name: OLD, value: a}]")})
	w.edit("deployments/web", "metadata: {annotations: {example.com/theirs: kept}}")
	w.rests("a")

	audit := w.audit()
	w.deployVersion(withContainer("args: [new]"))
	var verbs []string
	w.await(func() error {
		verbs = nil
		for _, request := range audit.Requests() {
			if request.ObjectRef.Resource == "deployments" {
				verbs = append(verbs, request.Verb)
			}
		}
		return expect(len(verbs) >= 2, true)
	})
	assert.Equal(t, []string{"patch", "patch"}, verbs)
}

func TestRefusalOfAPatchShowsNoValueOfTheLiveObject(t *testing.T) {
	w := newWorld(t)
	secret := with("{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {user: admin}}")
	w.deploy("a", files{"a/all.yaml": secret}, noRetry)
	w.edit("secrets/web", "data: {theirs: c2Vjb25kLWhhbmQtc2VjcmV0}")

	w.push(files{"a/all.yaml": with(secret, "imutable: true")})
	message := w.app("a", operation(v1alpha1.OperationFailed, "imutable")).Status.OperationState.Message
	assert.NotContains(t, message, "c2Vjb25k")
}

func TestWhatOthersPutInAnEmptyMapSurvivesATakeover(t *testing.T) {
	w := newIdleWorld(t)
	web := withContainer("resources: {}")
	applyOnServerAs("argocd-controller")(w, with(web, argo("tracking-id", "a:apps/Deployment:$NS/web", "installation-id", "$NS")))
	w.cluster.Kubectl(w, "", "set", "resources", "-n", w.namespace, "deployment/web", "--limits=memory=1Gi")
	audit := w.audit()
	w.start()
	w.deploy("a", files{"a/all.yaml": web})
	assert.Empty(t, writes(audit))

	const memory = ".spec.template.spec.containers[0].resources.limits.memory"
	w.deployVersion(withContainer("resources: {requests: {cpu: 1}}"))
	w.deployVersion(withContainer(""))
	assert.Equal(t, "1Gi", w.field("deployments/web", memory))

	w.plane.edit("applications/a", noRetry)
	w.push(files{"a/all.yaml": withContainer("resources: {requests: {memory: 2Gi}}")})
	w.app("a", operation(v1alpha1.OperationFailed, "limit"))
	assert.Equal(t, "1Gi", w.field("deployments/web", memory), "someone's limit does not give way to git's request")
}

func TestProbeHandlerThatWasSwappedByHandIsHealed(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/all.yaml": withContainer("livenessProbe: {httpGet: {port: 80}}")}, noRetry)
	w.edit("deployments/web", "spec: {template: {spec: {containers: [{name: web, image: web, livenessProbe: {tcpSocket: {port: 1}}}]}}}")
	w.awaitField("deployments/web", ".spec.template.spec.containers[0].livenessProbe.*.port", "80")
	w.app("a", synced, noConditions)
}

func TestCommitThatMendsOnlyAPostSyncHookRunsIt(t *testing.T) {
	w := newWorld(t)
	hook := configMap("check", "1", argo("hook", "PostSync"))
	w.commit(files{"a/all.yaml": join(configMap("web", "1"), with(hook, "data: {'not a key': x}"))})
	w.plane.apply(application("a", noRetry))
	w.app("a", synced, condition(v1alpha1.ConditionSyncError))

	w.push(files{"a/all.yaml": join(configMap("web", "1"), hook)})
	w.awaitValue("check", "1")
	w.app("a", synced, noConditions)
}

func TestSecretKeyThatArgoCDAppliedAsStringDataGoes(t *testing.T) {
	w := newWorld(t)
	secret := with("{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {user: admin, old: x}}")
	applyOnServerAs("argocd-controller")(w, with(secret, argo("tracking-id", "a:/Secret:$NS/web", "installation-id", "$NS")))
	w.deploy("a", files{"a/all.yaml": secret})
	assert.Nil(t, w.app("a").Status.OperationState)

	w.deployVersion(with(secret, "stringData: {old: null}"))
	assert.Equal(t, `{"user":"YWRtaW4="}`, w.field("secrets/web", ".data"))
}

func TestEditOfANestedElementWithAnUnusualKeyKeepsWhatOthersSet(t *testing.T) {
	w := newWorld(t)
	w.apply(typedCRD(`targets: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [bucket],
  items: {type: object, required: [bucket], properties: {bucket: {type: string}, tier: {type: string},
    rules: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [prefix],
      items: {type: object, required: [prefix], properties: {prefix: {type: string}, days: {type: integer}, note: {type: string}}}}}}}`))
	w.await(func() error {
		theirs := widget("spec: {size: 1, targets: [{bucket: a, tier: cold, rules: [{prefix: p, days: 1, note: theirs}]}]}")
		return w.cluster.Client.Create(w.Context(), w.decode(theirs))
	})
	w.deploy("a", files{"a/all.yaml": widget("spec: {size: 2, targets: [{bucket: a, tier: cold, rules: [{prefix: p, days: 1}]}]}")}, noRetry)

	// To drop a field that both own takes a patch, where an apply would leave the merge to the server.
	w.deployVersion(widget("spec: {size: 2, targets: [{bucket: a, rules: [{prefix: p, days: 2}]}]}"))

	assert.Equal(t, `[{"bucket":"a","rules":[{"days":2,"note":"theirs","prefix":"p"}]}]`, w.field(oneWidget, ".spec.targets"))
	w.rests("a")
}
