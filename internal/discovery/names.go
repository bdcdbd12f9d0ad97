package discovery

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

var (
	silentSegments = append([]string{"apps", "charts", "manifests", "deploy", "k8s", "base"}, environmentParents...)
	notInLabel     = regexp.MustCompile(`[^a-z0-9-]+`)
)

// name depends on the folder's own path and settings alone, so that adding a folder renames nothing.
func (s *sweep) name(d *folder, shared bool) (stem, name string) {
	var kept []string
	lead := s.repository.Name
	for _, segment := range segments(d.dir) {
		if len(kept) == 0 && isEnvironmentParent(segment) {
			lead = cmp.Or(lead, s.source.Name)
		}
		if !slices.Contains(silentSegments, segment) {
			kept = append(kept, segment)
		}
	}
	if len(kept) == 0 {
		lead = cmp.Or(lead, s.source.Name)
	}
	stem = strings.Trim(lead+"-"+strings.Join(kept, "-"), "-")
	if own := d.settings; own != nil {
		if stem = cmp.Or(own.Name, stem); own.Environments[s.env.Name].Name != "" {
			return Label(stem), Label(s.spec.NamePrefix + own.Environments[s.env.Name].Name)
		}
	}
	if name = s.spec.NamePrefix + stem; shared {
		name += "-" + s.env.Name
	}
	return Label(stem), Label(name)
}

// Label makes text a DNS label. A hash keeps those apart that are too long, or have no usable letter.
func Label(text string) string {
	const hashLength = 8
	label := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(text), "-"), "-")
	if label != "" && len(label) <= validation.DNS1123LabelMaxLength {
		return label
	}
	sum := sha256.Sum256([]byte(text))
	kept := strings.TrimRight(label[:min(len(label), validation.DNS1123LabelMaxLength-hashLength-1)], "-")
	return fmt.Sprintf("%s-%x", cmp.Or(kept, "app"), sum[:hashLength/2])
}

// settleNames leaves each name to the existing child, or else to the shorter path.
func (f *finder) settleNames(existing func(name string) *argo.Application) {
	byName := map[string][]*App{}
	for _, app := range f.Apps {
		byName[app.Name] = append(byName[app.Name], app)
	}
	for name, rivals := range byName {
		if len(rivals) == 1 {
			continue
		}
		slices.SortStableFunc(rivals, func(a, b *App) int { return cmp.Or(len(a.Origin)-len(b.Origin), cmp.Compare(a.Origin, b.Origin)) })
		keeper := rivals[0]
		if existing != nil && existing(name) != nil {
			keeper = rivals[max(slices.IndexFunc(rivals, func(app *App) bool { return folders(app.Application) == folders(existing(name)) }), 0)]
		}
		for _, app := range rivals {
			if app != keeper {
				app.failure = fmt.Errorf("%s and %s both get the name %q, which the first keeps: set name in a %s", keeper.Origin, app.Origin, name, settingsFile)
			}
		}
	}
}

func folders(app *argo.Application) (all string) {
	for _, source := range app.Spec.AllSources() {
		all += source.RepoURL + "\x00" + source.Path + "\x00"
	}
	return all
}

// neighbourhood is the apps of one repository and environment. Those of application files have no environment, and are in all.
type neighbourhood struct {
	repository  *Repository
	environment string
}

// addDependencies turns order and dependsOn into the annotation.
func (f *finder) addDependencies() {
	stems, stages := map[neighbourhood]map[string]string{}, make([][]*App, len(f.spec.Order))
	for _, app := range f.Apps {
		here := neighbourhood{app.repository, app.Environment}
		if stems[here] == nil {
			stems[here] = map[string]string{}
		}
		stems[here][app.stem] = app.Name
		if i := covering(f.spec.Order, app.dir); i >= 0 {
			stages[i] = append(stages[i], app)
		}
	}
	for _, app := range f.Apps {
		names := strings.FieldsFunc(app.Annotations[argo.AnnotationDependsOn], func(r rune) bool { return r == ',' || r == ' ' })
		for _, name := range app.dependsOn {
			// A list that is inherited may name the app itself.
			if name = cmp.Or(stems[neighbourhood{app.repository, app.Environment}][name], name); name != app.Name {
				names = append(names, name)
			}
		}
		var earlier []string
		for i := covering(f.spec.Order, app.dir) - 1; i >= 0 && len(earlier) == 0; i-- {
			for _, other := range stages[i] {
				if other.repository == app.repository && (other.Environment == app.Environment || other.Environment == "" || app.Environment == "") {
					earlier = append(earlier, other.Name)
				}
			}
		}
		if names = append(names, earlier...); len(names) > 0 {
			resource.Annotate(app.Application, argo.AnnotationDependsOn, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ","))
		}
	}
}
