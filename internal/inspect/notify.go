package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/notify"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// TryNotification formats what a trigger would send for an Application, a set or a source.
// It goes to the object's subscribers, or with a wanted service, to that alone.
func TryNotification(
	ctx context.Context, c *operate.Client, subject notify.Subject, wanted notify.Subscription, options Options,
) (trials []notify.Trial, warnings []string, err error) {
	config, err := readConfiguration(ctx, c, options.ControlPlane)
	if err != nil {
		return nil, nil, err
	}
	s := newSession(ctx, c, options, config)
	defer s.close()
	notify.UseSettings(func() *settings.Settings { return s.world.Settings })
	if err := s.completeSubject(ctx, c, &subject); err != nil {
		return nil, nil, err
	}
	configs, warnings, err := readNotificationConfigs(ctx, c, options.ControlPlane, subject.Object.GetNamespace())
	if err != nil {
		return nil, nil, err
	}
	if config.projectsDenied != nil {
		warnings = append(warnings, "the project's subscriptions are left out: "+config.projectsDenied.Error())
	}

	trials, err = tryAll(configs, subject, wanted)
	return trials, warnings, err
}

func tryAll(configs []*notify.Config, subject notify.Subject, wanted notify.Subscription) ([]notify.Trial, error) {
	var trials []notify.Trial
	var errs []error
	for _, config := range configs {
		subscriptions := []notify.Subscription{wanted}
		if wanted.Service == "" {
			subscriptions = slices.DeleteFunc(config.Subscriptions(subject), func(s notify.Subscription) bool { return s.Trigger != wanted.Trigger })
		}
		for _, subscription := range subscriptions {
			// It is enough that one of the configurations can serve it.
			serves := func(other *notify.Config) bool { return other.Check(subscription) == nil }
			if !serves(config) && slices.ContainsFunc(configs, serves) {
				continue
			}
			found, err := config.Try(subject, subscription)
			trials = append(trials, found...)
			errs = append(errs, err)
		}
	}
	if len(errs) == 0 {
		return nil, fmt.Errorf("nobody is subscribed to %s of %s: name a recipient with --to, or %s", wanted.Trigger, subject, howToSubscribe(subject, wanted.Trigger))
	}
	return trials, errors.Join(errs...)
}

func howToSubscribe(subject notify.Subject, trigger string) string {
	annotation := "the annotation notifications.argoproj.io/subscribe." + trigger + ".SERVICE"
	switch {
	case subject.Kind != v1alpha1.KindApplication:
		return "add " + annotation + ". To try a trigger that passes to its children, name one of those"
	case subject.Parent != nil:
		return "have its parent generate " + annotation
	}
	return "add " + annotation
}

// completeSubject adds what the controller knows of an Application.
func (s *session) completeSubject(ctx context.Context, c *operate.Client, subject *notify.Subject) error {
	app, isApp := subject.Object.(*v1alpha1.Application)
	if !isApp {
		return nil
	}
	subject.Projects = tenancy.WithAncestors(app.Spec.ProjectName(), s.world.Projects)
	subject.Open = notify.OpenerFor(ctx, s.world.Sources, func() (*tenancy.Project, error) {
		return tenancy.Resolve(app.Spec.ProjectName(), s.world.Projects, s.world.Settings)
	})

	for _, namespace := range slices.Compact([]string{app.Namespace, s.world.Settings.Namespace}) {
		parents, err := c.Parents(ctx, operate.Selection{Namespace: namespace})
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		if i := slices.IndexFunc(parents, func(parent *operate.Parent) bool { return parent.IsParentOf(app) }); i >= 0 {
			subject.Parent = parents[i]
		}
	}
	return nil
}

// readNotificationConfigs gives the control plane's, and then a team's own if it has one.
func readNotificationConfigs(ctx context.Context, c *operate.Client, controlPlane, namespace string) ([]*notify.Config, []string, error) {
	var configs []*notify.Config
	var warnings []string
	for _, from := range slices.Compact([]string{controlPlane, namespace}) {
		given, err := readNotifications(ctx, c, from)
		if apierrors.IsForbidden(err) {
			warnings = append(warnings, "some settings are left out: "+err.Error())
		} else if err != nil {
			return nil, nil, err
		}
		switch {
		case from == controlPlane:
			configs = append(configs, notify.Parse(given, ""))
		case !given.IsEmpty():
			configs = append(configs, notify.Parse(given, from))
		}
	}
	return configs, warnings, nil
}

// readNotifications returns as much as it could read.
func readNotifications(ctx context.Context, c *operate.Client, namespace string) (settings.Notifications, error) {
	var given settings.Notifications
	configMap, err := c.Core.CoreV1().ConfigMaps(namespace).Get(ctx, settings.NotificationsConfigMap, metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil {
		return given, err
	}
	if err == nil {
		given.Data = configMap.Data
	}
	secret, err := c.Core.CoreV1().Secrets(namespace).Get(ctx, settings.NotificationsSecret, metav1.GetOptions{})
	if err == nil {
		given.Secrets = settings.SecretData(secret)
	}
	return given, client.IgnoreNotFound(err)
}
