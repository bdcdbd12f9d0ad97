package takeover

import (
	"crypto/sha256"
	"fmt"

	"github.com/gosimple/slug"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	// labelRBACOf holds the control plane's namespace, which keeps two installations' translations apart.
	labelRBACOf = "flotilla.dev/rbac-of"
	// labelRBACDigest differs between two translations unless they have the same objects.
	labelRBACDigest = "flotilla.dev/rbac-digest"
)

// RBACObject is a Role or a RoleBinding.
type RBACObject interface {
	metav1.Object
	runtime.Object
}

func subject(kind, name string) rbacv1.Subject {
	return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
}

// objectName has a digest, since two subjects may differ only in what a name cannot hold, and two installations may bind in one namespace.
func (t *translator) objectName(g grantee) string {
	readable := slug.Make(g.name)
	sum := sha256.Sum256([]byte(t.in.Namespace + "/" + g.subjects[0].Name))
	return fmt.Sprintf("flotilla-%s-%x", readable[:min(len(readable), 40)], sum[:4])
}

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}

func (t *translator) bind(g grantee, meta metav1.ObjectMeta, kind, role string) {
	reference := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: role}
	t.objects = append(t.objects, &rbacv1.RoleBinding{TypeMeta: typeOf("RoleBinding"), ObjectMeta: meta, RoleRef: reference, Subjects: g.subjects})
}

// labelObjects returns a selector for the objects that only earlier translations had.
// kubectl apply --prune cannot find those, because it looks only in the namespaces that the new file still names.
func labelObjects(objects []RBACObject, controlPlane string) (staleSelector string) {
	hash := sha256.New()
	for _, object := range objects {
		fmt.Fprintln(hash, object.GetObjectKind().GroupVersionKind().Kind, object.GetNamespace(), object.GetName())
	}
	digest := fmt.Sprintf("%.8x", hash.Sum(nil))
	for _, object := range objects {
		object.SetLabels(map[string]string{labelRBACOf: controlPlane, labelRBACDigest: digest})
	}
	return fmt.Sprintf("%s=%s,%s!=%s", labelRBACOf, controlPlane, labelRBACDigest, digest)
}
