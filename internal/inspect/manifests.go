package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Manifests renders an app as the controller does, and masks Secret values. It also returns warnings, even with an error.
func Manifests(ctx context.Context, client *operate.Client, app *v1alpha1.Application, options Options) ([]map[string]any, []string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, rendered, warnings, err := renderAlone(ctx, client, app, options)
	if err != nil {
		return nil, warnings, err
	}
	defer s.close()

	var objects []map[string]any
	for _, object := range rendered.target.Objects {
		content, err := object.Content()
		if err != nil {
			return nil, warnings, err
		}
		objects = append(objects, change.Masked(content.Object, rendered.target.Redactor))
	}
	return objects, warnings, nil
}

// Decrypted is what an app has from encrypted files. The zero value is for an app with none.
type Decrypted struct {
	redactor *diff.Redactor
	// masked holds the app's objects as git has them, which shows where the values are.
	masked map[resource.Key]map[string]any
	// isUnknown says that any value may have come from an encrypted file.
	isUnknown bool
}

// ForMessages keeps only what Tree.Redactor needs, which is far less.
func (d Decrypted) ForMessages() Decrypted {
	small := Decrypted{redactor: d.redactor, masked: map[resource.Key]map[string]any{}}
	for key, model := range d.masked {
		if len(change.TextsLike(model, model)) > 0 {
			small.masked[key] = model
		}
	}
	return small
}

// alsoMaskedIn gives a copy of a target whose diff hides these values too.
func (d Decrypted) alsoMaskedIn(target *desired.Target) *desired.Target {
	if d.masked == nil {
		return target
	}
	wider := *target
	wider.Redactor = target.Redactor.With(d.redactor)
	wider.HasDecrypted = true
	return &wider
}

// undecryptable is in the error of a file that no key opens. Only text comes back from a render worker, or is kept in a status.
const undecryptable = "cannot be decrypted"

// LacksKey reports whether a render failed at an encrypted file.
func LacksKey(err error) bool { return err != nil && strings.Contains(err.Error(), undecryptable) }

// FindDecrypted renders an app. With an error, the result masks every value.
func FindDecrypted(ctx context.Context, client *operate.Client, app *v1alpha1.Application, options Options) (Decrypted, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	config, err := readConfiguration(ctx, client, options.ControlPlane)
	if err != nil {
		return Decrypted{isUnknown: true}, err
	}
	isKey := func(secret corev1.Secret) bool { return secret.Labels[v1alpha1.LabelSOPSProject] != "" }
	mayDecrypt := func(renderErr error) bool {
		lacksKey := LacksKey(renderErr) || strings.Contains(fmt.Sprint(app.Status.Conditions), undecryptable)
		return lacksKey || slices.ContainsFunc(config.secrets, isKey)
	}
	// A server reads every key that the controller does, so where there is none it can spare the render.
	if options.OnBehalf && config.denied() == nil && !mayDecrypt(nil) {
		return Decrypted{}, nil
	}
	s, rendered, _, err := renderAlone(ctx, client, app, options)
	if err != nil {
		if mayDecrypt(err) {
			return Decrypted{isUnknown: true}, err
		}
		return Decrypted{}, nil
	}
	defer s.close()
	if !rendered.target.HasDecrypted {
		return Decrypted{}, nil
	}

	found := Decrypted{redactor: rendered.target.Redactor, masked: map[resource.Key]map[string]any{}}
	for _, object := range rendered.target.Objects {
		content, err := object.Content()
		if err != nil {
			return Decrypted{isUnknown: true}, err
		}
		found.masked[object.Key] = change.Masked(content.Object, found.redactor)
	}
	return found, nil
}

// Manifests reads the objects that an app's status lists, and masks Secret values and decrypted ones.
// It leaves out those that do not exist, and goes on after one that it is refused.
func (c *Cluster) Manifests(ctx context.Context, app *v1alpha1.Application, decrypted Decrypted) ([]map[string]any, error) {
	var objects []map[string]any
	var keys []resource.Key
	var refusals []error
	redactor := diff.NewRedactor()
	for _, listed := range app.Status.Resources {
		// A hook with a generateName has no name until it runs.
		if listed.Name == "" {
			continue
		}
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(schema.GroupVersionKind{Group: listed.Group, Version: listed.Version, Kind: listed.Kind})
		err := c.objects.Get(ctx, types.NamespacedName{Namespace: listed.Namespace, Name: listed.Name}, object)
		switch {
		case apierrors.IsNotFound(err), meta.IsNoMatchError(err):
		case apierrors.IsForbidden(err):
			refusals = append(refusals, err)
		case err != nil:
			return nil, fmt.Errorf("cannot read %s %s: %w", listed.Kind, listed.Name, err)
		default:
			redactor.AddObject(object.Object)
			objects = append(objects, object.Object)
			keys = append(keys, resource.ListedKey(listed))
		}
	}

	redactor = redactor.With(decrypted.redactor)
	for i, object := range objects {
		objects[i] = change.Masked(object, redactor)
		// The cluster may hold what an encrypted file used to, which no redactor knows.
		change.MaskLike(objects[i], decrypted.masked[keys[i]])
		if decrypted.isUnknown {
			change.MaskAll(objects[i])
		}
	}
	return objects, errors.Join(refusals...)
}
