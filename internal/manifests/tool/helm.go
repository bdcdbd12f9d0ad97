package tool

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sort"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

var (
	usesRandomness   = regexp.MustCompile(`\b(rand[A-Z]\w*|uuidv4|gen[A-Z]\w*|shuffle|now|ago|htpasswd|bcrypt|encryptAES)\b`)
	usesFiles        = regexp.MustCompile(`\bFiles\b`)
	usesCapabilities = regexp.MustCompile(`\bCapabilities\b`)
)

// release is one run of `helm template`.
type release struct {
	files           *tree
	dir             string
	name, namespace string
	values          map[string]any
	kubeVersion     string
	apiVersions     []string

	skipCRDs, skipTests, skipHooks, skipSchema bool
}

func (f *folder) helm() ([]Object, error) {
	options := cmp.Or(f.spec.Helm, &v1alpha1.ApplicationSourceHelm{})
	if !slices.Contains([]string{"", "v3", "v4"}, options.Version) {
		return nil, fmt.Errorf("helm.version %q is not supported: use v3 or v4, or leave it out", options.Version)
	}
	values, err := f.helmValues(options)
	if err != nil {
		return nil, err
	}

	return f.template(release{
		files:       f.files,
		dir:         f.dir,
		name:        cmp.Or(options.ReleaseName, f.Name),
		namespace:   cmp.Or(options.Namespace, f.Namespace),
		values:      values,
		kubeVersion: options.KubeVersion,
		apiVersions: options.APIVersions,
		skipCRDs:    options.SkipCrds,
		skipTests:   options.SkipTests,
		skipSchema:  options.SkipSchemaValidation,
	})
}

func (s *session) template(r release) ([]Object, error) {
	loaded, err := s.loadRelease(r)
	if err != nil {
		return nil, err
	}
	s.chartValues = append(s.chartValues, r.values, loaded.Values)
	if !s.mayBeRandom {
		s.mayBeRandom = mentions(loaded, r.values, usesRandomness)
	}
	renderValues, err := s.renderValues(loaded, r)
	if err != nil {
		return nil, err
	}

	functions := template.FuncMap{"lookup": s.lookup}
	if s.secondRender {
		functions["now"] = shiftedNow
	}
	renderer := engine.Engine{CustomTemplateFuncs: functions}
	rendered, err := renderer.RenderWithContext(context.Background(), loaded, renderValues)
	if err != nil {
		return nil, err
	}

	isCRD := map[string]bool{}
	if !r.skipCRDs {
		for _, crd := range loaded.CRDObjects() {
			rendered[crd.Filename] = string(crd.File.Data)
			isCRD[crd.Filename] = true
		}
	}
	return s.releaseObjects(r, rendered, isCRD)
}

// shiftedNow differs from the present in each part of the date, so that any format of it shows as volatile.
func shiftedNow() time.Time {
	return time.Now().AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second)
}

// loadRelease loads a chart with the dependencies that its values turn on.
func (s *session) loadRelease(r release) (*chart.Chart, error) {
	// Files that no template can read stay out of the read set, such as the values of other apps.
	charts := &chartLoader{session: s}
	loaded, err := charts.load(r.files, r.dir, 0)
	if err != nil {
		return nil, err
	}
	if mentions(loaded, r.values, usesFiles) {
		charts.allFiles = true
		loaded, err = charts.load(r.files, r.dir, 0)
		if err != nil {
			return nil, err
		}
	}

	if loaded.Metadata.Type == "library" {
		return nil, fmt.Errorf("chart %s is a library, which cannot be deployed: "+
			"point the source at a chart that uses it", loaded.Name())
	}
	if err := chartutil.ProcessDependencies(loaded, r.values); err != nil {
		return nil, fmt.Errorf("the dependencies of chart %s: %w", loaded.Name(), err)
	}
	return loaded, nil
}

// renderValues builds what a template sees as its dot: Values, Release, Capabilities and the rest.
func (s *session) renderValues(loaded *chart.Chart, r release) (common.Values, error) {
	capabilities, err := s.capabilitiesFor(loaded, r)
	if err != nil {
		return nil, err
	}
	options := common.ReleaseOptions{Name: r.name, Namespace: cmp.Or(r.namespace, "default"), Revision: 1, IsInstall: true}
	// Helm's own validation would follow $ref to the local disk.
	const skipHelmValidation = true
	top, err := commonutil.ToRenderValuesWithSchemaValidation(loaded, r.values, options, capabilities, skipHelmValidation)
	if err != nil {
		return nil, err
	}

	// No schema would accept the stand-ins for encrypted values.
	if !r.skipSchema && len(s.output.Unopened) == 0 {
		values, _ := top["Values"].(common.Values)
		if err := s.validate(loaded, values); err != nil {
			return nil, err
		}
	}
	return top, nil
}

// capabilitiesFor asks the cluster only for a chart that could tell, so that an upgrade renders no other chart again.
func (s *session) capabilitiesFor(loaded *chart.Chart, r release) (*common.Capabilities, error) {
	required := loaded.Metadata.KubeVersion
	if required == "" && !mentions(loaded, r.values, usesCapabilities) {
		return common.DefaultCapabilities, nil
	}
	capabilities, err := s.capabilities(r)
	if err != nil {
		return nil, err
	}

	actual := capabilities.KubeVersion.String()
	if required != "" && !chartutil.IsCompatibleRange(required, actual) {
		return nil, fmt.Errorf("chart %s needs Kubernetes %s, not %s: use another version of it, or set kubeVersion",
			loaded.Name(), required, actual)
	}
	return capabilities, nil
}

func (s *session) capabilities(r release) (*common.Capabilities, error) {
	if r.kubeVersion == "" || len(r.apiVersions) == 0 {
		answer := s.host(Question{Topic: AskCapabilities})
		if err := answer.err(); err != nil {
			return nil, err
		}
		r.kubeVersion = cmp.Or(r.kubeVersion, answer.Capabilities.KubeVersion)
		if len(r.apiVersions) == 0 {
			r.apiVersions = answer.Capabilities.APIVersions
		}
	}

	numeric, err := version.ParseGeneric(r.kubeVersion)
	if err != nil {
		return nil, fmt.Errorf("kubeVersion must be like 1.34.0: %w", err)
	}
	parsed, err := common.ParseKubeVersion(numeric.String())
	if err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *parsed
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, r.apiVersions)
	return capabilities, nil
}

func (s *session) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	query := Query{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
	answer, asked := s.lookups[query]
	if !asked {
		answer = s.host(Question{Topic: AskLookup, Query: &query})
		s.lookups[query] = answer
	}
	found := map[string]any{}
	if err := answer.err(); err != nil || len(answer.Data) == 0 {
		return found, err
	}
	err := utiljson.Unmarshal(answer.Data, &found)
	return found, err
}

// mentions searches all that could become a template, which with tpl is values and files too.
func mentions(c *chart.Chart, values map[string]any, word *regexp.Regexp) bool {
	matches := func(data []byte) bool { return bytes.Contains(data, []byte("{{")) && word.Match(data) }

	encodedValues, _ := json.Marshal([]any{values, c.Values}) // Both were decoded from JSON.
	if matches(encodedValues) {
		return true
	}
	for _, file := range slices.Concat(c.Templates, c.Files) {
		if matches(file.Data) {
			return true
		}
	}
	for _, sub := range c.Dependencies() {
		if mentions(sub, nil, word) {
			return true
		}
	}
	return false
}

// releaseObjects takes the files of crds/ as they are, because Helm looks for no hooks in them.
func (s *session) releaseObjects(r release, rendered map[string]string, isCRD map[string]bool) ([]Object, error) {
	var objects []Object
	for _, file := range slices.Sorted(maps.Keys(rendered)) {
		if strings.HasSuffix(file, "NOTES.txt") {
			continue
		}
		documents := releaseutil.SplitManifests(rendered[file])
		keys := slices.Collect(maps.Keys(documents))
		sort.Sort(releaseutil.BySplitManifestsOrder(keys))
		for _, key := range keys {
			found, err := ParseObjects(file, []byte(documents[key]+"\n"))
			if err != nil {
				return nil, fmt.Errorf("in the output of %w", err)
			}
			if isCRD[file] || !s.leavesOut(r, file, documents[key]) {
				objects = append(objects, found...)
			}
		}
	}
	return objects, nil
}

// leavesOut asks Helm whether a document is a hook or a test that the release skips, or a hook that Helm does not know.
func (s *session) leavesOut(r release, file, document string) bool {
	if !strings.Contains(document, helmrelease.HookAnnotation) {
		return false
	}
	hooks, others, err := releaseutil.SortManifests(map[string]string{file: document}, nil, releaseutil.InstallOrder)
	if err != nil || len(others) > 0 {
		// Malformed metadata is reported later.
		return false
	}
	if len(hooks) == 0 {
		s.warn("an object in %s is left out, as Helm leaves it out, because its %s names an event that Helm does not know",
			file, helmrelease.HookAnnotation)
		return true
	}
	return r.skipHooks || (r.skipTests && slices.Contains(hooks[0].Events, helmrelease.HookTest))
}
