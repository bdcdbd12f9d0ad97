package application

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

const maxOrphansNamed = 10

// reportOrphans counts the objects in the app's namespace that no Application has, if its project asks for that.
func (p *pass) reportOrphans(destination engine.Destination) {
	check := destination.App.Project.OrphanedResources()
	if check == nil || p.app.Spec.Destination.Namespace == "" {
		p.record.orphans.Store(nil)
		return
	}

	warns := check.Warn != nil && *check.Warn
	orphans, unlisted, err := p.findOrphans(destination, check)
	if err != nil {
		// The warning stays as it is until the answer is known, so that a restart writes nothing.
		for _, condition := range p.stored.Status.Conditions {
			if warns && condition.Type == v1alpha1.ConditionOrphanedResourceWarning {
				p.conditions.Add(condition.Type, condition.Message)
			}
		}
		return
	}

	p.record.orphans.Store(new(len(orphans)))
	if !warns || len(orphans)+len(unlisted) == 0 {
		return
	}
	message := fmt.Sprintf("Application has %d orphaned resources", len(orphans))
	if len(orphans) > 0 {
		message += ": " + firstFew(orphans)
	}
	if len(unlisted) > 0 {
		message += ". These kinds cannot be listed, so grant that or add them to resource.exclusions: " + firstFew(unlisted)
	}
	p.conditions.Add(v1alpha1.ConditionOrphanedResourceWarning, message)
}

func (p *pass) findOrphans(destination engine.Destination, check *v1alpha1.OrphanedResources) (orphans, unlisted []string, err error) {
	app := destination.App
	namespace := app.Spec.Destination.Namespace
	objects, unlisted, err := destination.View.Census(namespace, func(kind schema.GroupKind) bool {
		key := resource.NewKey(kind, namespace, "")
		return !app.Excludes(key) && app.CheckObject(key) == nil
	})
	if err != nil {
		return nil, nil, err
	}

	own := sets.New[resource.Key]()
	for _, entry := range app.Status.Resources {
		own.Insert(resource.NewKey(schema.GroupKind{Group: entry.Group, Kind: entry.Kind}, entry.Namespace, entry.Name))
	}
	for _, object := range objects {
		hasApp := own.Has(object.Key) || (object.MarkedFor != "" && p.Fleet.Ownership.Exists(object.MarkedFor))
		if !hasApp && !tenancy.IgnoresOrphan(check, object.Key) {
			orphans = append(orphans, object.String())
		}
	}
	slices.Sort(orphans)
	return orphans, unlisted, nil
}

func firstFew(names []string) string {
	if len(names) <= maxOrphansNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxOrphansNamed], ", "), len(names)-maxOrphansNamed)
}

// OrphanCount is nil unless the app's project has asked for the count, and it is known.
func (r *Reconciler) OrphanCount(name types.NamespacedName) *int {
	found, known := r.records.Load(name)
	if !known {
		return nil
	}
	return found.(*record).orphans.Load()
}
