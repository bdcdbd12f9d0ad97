package controllers

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/notify"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func (in *installation) newNotifier(ctx context.Context) *notify.Notifier {
	options := notify.Options{
		Settings:      in.plane.Settings,
		TeamChanged:   in.wakeNamespace,
		Wake:          in.wakeSubject,
		ConfirmLeases: in.confirmLeases,
		Log:           in.options.Log,
		Delivered: func(subject notify.Subject) {
			if subject.Kind == v1alpha1.KindApplication {
				go in.apps.Acknowledge(ctx, nameOfSubject(subject))
			} else {
				in.wakeSubject(subject)
			}
		},
	}
	if in.options.SelfServiceNotifications {
		options.ReadTeam = in.readTeamNotifications
	}
	return notify.New(ctx, options)
}

func nameOfSubject(subject notify.Subject) types.NamespacedName {
	return types.NamespacedName{Namespace: subject.Object.GetNamespace(), Name: subject.Object.GetName()}
}

func (in *installation) wakeSubject(subject notify.Subject) {
	if subject.Kind == v1alpha1.KindApplication {
		in.wakeApp(nameOfSubject(subject))
	} else {
		in.wakeParent(fleet.Parent{Kind: subject.Kind, Name: nameOfSubject(subject)})
	}
}

func (in *installation) wakeNamespace(namespace string) {
	for _, object := range in.plane.ObjectsIn(namespace) {
		if _, isApp := object.(*v1alpha1.Application); isApp {
			in.wakeApp(client.ObjectKeyFromObject(object))
		} else {
			in.wakeParent(controlplane.NameOfParent(object))
		}
	}
}

func (in *installation) readTeamNotifications(ctx context.Context, namespace string) (settings.Notifications, error) {
	var configMap corev1.ConfigMap
	err := in.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: settings.NotificationsConfigMap}, &configMap)
	if client.IgnoreNotFound(err) != nil {
		return settings.Notifications{}, err
	}
	var secret corev1.Secret
	err = in.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: settings.NotificationsSecret}, &secret)
	return settings.Notifications{Data: configMap.Data, Secrets: settings.SecretData(&secret)}, client.IgnoreNotFound(err)
}

// wakeChildrenIfResubscribed lets a subscription on a set or a source reach its children.
func (in *installation) wakeChildrenIfResubscribed(before, after client.Object) {
	if !maps.Equal(notify.SubscriptionsOn(before), notify.SubscriptionsOn(after)) {
		in.wakeChildren(after)
	}
}
