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
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

var (
	usesChance       = regexp.MustCompile(`\b(rand[A-Z]\w*|uuidv4|gen[A-Z]\w*|shuffle|now|ago|htpasswd|bcrypt|encryptAES)\b`)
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
		files: f.files, dir: f.dir, values: values,
		name: cmp.Or(options.ReleaseName, f.Name), namespace: cmp.Or(options.Namespace, f.Namespace),
		kubeVersion: options.KubeVersion, apiVersions: options.APIVersions,
		skipCRDs: options.SkipCrds, skipTests: options.SkipTests, skipSchema: options.SkipSchemaValidation,
	})
}

func (s *session) template(r release) ([]Object, error) {
	// Files that no template can read stay out of the read set, such as the values of other apps.
	loaded, err := (&chartLoader{session: s}).load(r.files, r.dir, 0)
	if err == nil && mentions(loaded, r.values, usesFiles) {
		loaded, err = (&chartLoader{session: s, allFiles: true}).load(r.files, r.dir, 0)
	}
	if err != nil {
		return nil, err
	}
	if loaded.Metadata.Type == "library" {
		return nil, fmt.Errorf("chart %s is a library, which cannot be deployed: point the source at a chart that uses it", loaded.Name())
	}
	if err := chartutil.ProcessDependencies(loaded, r.values); err != nil {
		return nil, fmt.Errorf("the dependencies of chart %s: %w", loaded.Name(), err)
	}
	s.mayBeRandom = s.mayBeRandom || mentions(loaded, r.values, usesChance)
	s.chartValues = append(s.chartValues, r.values, loaded.Values)
	top, err := s.topLevel(loaded, r)
	if err != nil {
		return nil, err
	}
	functions := template.FuncMap{"lookup": s.lookup}
	if s.secondRender {
		// Each part of the date differs, so that any format of it shows as volatile.
		functions["now"] = func() time.Time { return time.Now().AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second) }
	}
	rendered, err := engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(context.Background(), loaded, top)
	if err != nil {
		return nil, err
	}
	if !r.skipCRDs {
		for _, crd := range loaded.CRDObjects() {
			rendered[crd.Filename] = string(crd.File.Data)
		}
	}
	return r.objects(rendered)
}

func (s *session) topLevel(loaded *chart.Chart, r release) (common.Values, error) {
	capabilities := common.DefaultCapabilities
	if wanted := loaded.Metadata.KubeVersion; wanted != "" || mentions(loaded, r.values, usesCapabilities) {
		var err error
		if capabilities, err = s.capabilities(r); err != nil {
			return nil, err
		}
		if actual := capabilities.KubeVersion.String(); wanted != "" && !chartutil.IsCompatibleRange(wanted, actual) {
			return nil, fmt.Errorf("chart %s needs Kubernetes %s, not %s: use another version of it, or set kubeVersion", loaded.Name(), wanted, actual)
		}
	}
	options := common.ReleaseOptions{Name: r.name, Namespace: cmp.Or(r.namespace, "default"), Revision: 1, IsInstall: true}
	// Helm's own validation would follow $ref to the local disk.
	top, err := commonutil.ToRenderValuesWithSchemaValidation(loaded, r.values, options, capabilities, true)
	if err != nil || r.skipSchema {
		return top, err
	}
	values, _ := top["Values"].(common.Values)
	return top, s.validate(loaded, values)
}

func (s *session) capabilities(r release) (*common.Capabilities, error) {
	if r.kubeVersion == "" || len(r.apiVersions) == 0 {
		answer := s.host(Question{Topic: AskCapabilities})
		if err := answer.err(); err != nil {
			return nil, err
		}
		if r.kubeVersion = cmp.Or(r.kubeVersion, answer.Capabilities.KubeVersion); len(r.apiVersions) == 0 {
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
	capabilities.KubeVersion, capabilities.APIVersions = *parsed, slices.Concat(capabilities.APIVersions, r.apiVersions)
	return capabilities, nil
}

func (s *session) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	query := Query{apiVersion, kind, namespace, name}
	answer, asked := s.lookups[query]
	if !asked {
		answer = s.host(Question{Topic: AskLookup, Query: &query})
		s.lookups[query] = answer
	}
	found := map[string]any{}
	if err := answer.err(); err != nil || len(answer.Data) == 0 {
		return found, err
	}
	return found, utiljson.Unmarshal(answer.Data, &found)
}

// mentions searches all that could become a template, which with tpl is values and files too.
func mentions(c *chart.Chart, values map[string]any, word *regexp.Regexp) bool {
	matches := func(data []byte) bool { return bytes.Contains(data, []byte("{{")) && word.Match(data) }
	text, _ := json.Marshal([]any{values, c.Values}) // Both were decoded from JSON.
	return matches(text) ||
		slices.ContainsFunc(slices.Concat(c.Templates, c.Files), func(file *common.File) bool { return matches(file.Data) }) ||
		slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return mentions(sub, nil, word) })
}

func (r release) objects(rendered map[string]string) ([]Object, error) {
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
			objects = append(objects, slices.DeleteFunc(found, r.skips)...)
		}
	}
	return objects, nil
}

func (r release) skips(object Object) bool {
	if !r.skipHooks && !r.skipTests {
		return false
	}
	var hook struct {
		Metadata struct {
			Annotations struct {
				Events string `json:"helm.sh/hook"`
			}
		}
	}
	_ = json.Unmarshal(object.JSON, &hook) // Malformed metadata is reported later.
	events := hook.Metadata.Annotations.Events
	return (r.skipHooks && events != "") || (r.skipTests && strings.Contains(events, "test"))
}
