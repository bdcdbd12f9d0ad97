package inspect

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Interest is one list in a cluster, whose changes matter to a Listener.
type Interest struct {
	config *rest.Config
	key    watchKey
	// names is nil if every object of the list matters.
	names sets.Set[string]
}

func newInterest(config *rest.Config, kind schema.GroupVersionResource, namespace string) Interest {
	return Interest{config: config, key: watchKey{host: config.Host, resource: kind, namespace: namespace}}
}

// InterestInProjects covers the AppProjects of a control plane.
func InterestInProjects(client *operate.Client, controlPlane string) Interest {
	projects := operate.ResourceOf(v1alpha1.KindAppProject).WithVersion(v1alpha1.GroupVersion.Version)
	return newInterest(client.Config, projects, controlPlane)
}

// InterestInApp covers one Application.
func InterestInApp(client *operate.Client, app *v1alpha1.Application) Interest {
	apps := operate.ResourceOf(v1alpha1.KindApplication).WithVersion(v1alpha1.GroupVersion.Version)
	interest := newInterest(client.Config, apps, app.Namespace)
	interest.key.fieldSelector = "metadata.name=" + app.Name
	return interest
}

// InterestInAppEvents covers the Events about an Application itself.
func InterestInAppEvents(client *operate.Client, app *v1alpha1.Application) Interest {
	return interestInEvents(client.Config, app.Namespace, app.UID)
}

func interestInEvents(config *rest.Config, namespace string, about types.UID) Interest {
	interest := newInterest(config, corev1.SchemeGroupVersion.WithResource("events"), namespace)
	interest.key.fieldSelector = eventSelector(about)
	return interest
}

// InterestsInEvents covers the Events about a live object, and the object too, since a namesake may take its place.
func (t *Tree) InterestsInEvents(object *Object) []Interest {
	list := ownerList{object.live.GroupVersionKind(), object.Namespace}
	interests := t.deployed.interestsIn(map[ownerList]sets.Set[string]{list: sets.New(object.Name)})
	return append(interests, interestInEvents(t.deployed.config, object.eventNamespace(), object.live.GetUID()))
}

// Interests covers all whose changes matter to the tree.
func (t *Tree) Interests() []Interest {
	wanted := map[ownerList]sets.Set[string]{}
	for _, object := range t.Objects {
		list := ownerList{namespace: object.Namespace}
		switch {
		case object.live != nil:
			list.kind = object.live.GroupVersionKind()
		case object.Key().GroupKind() == resource.Secret && object.Unreadable == "":
			// A Secret that is missing now has values to mask as soon as it is made again.
			list.kind = resource.Secret.WithVersion("v1")
		default:
			continue
		}
		if wanted[list] == nil {
			wanted[list] = sets.New[string]()
		}
		wanted[list].Insert(object.Name)
	}
	// A new descendant may have any name.
	for list := range t.searched {
		wanted[list] = nil
	}
	return t.deployed.interestsIn(wanted)
}

// interestsIn leaves out a kind that the cluster does not serve.
func (d *Deployed) interestsIn(wanted map[ownerList]sets.Set[string]) []Interest {
	var interests []Interest
	for list, names := range wanted {
		mapping, err := d.cluster.objects.RESTMapper().RESTMapping(list.kind.GroupKind(), list.kind.Version)
		if err != nil {
			continue
		}
		interest := newInterest(d.config, mapping.Resource, list.namespace)
		interest.names = names
		interests = append(interests, interest)
	}
	return interests
}
