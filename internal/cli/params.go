package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// fetchParams reads argocd-cmd-params-cm from the control plane. It is no error if there is none.
func fetchParams(ctx context.Context, config *rest.Config, namespace string) (settings.Params, error) {
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return settings.Params{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	configMap, err := core.ConfigMaps(namespace).Get(ctx, settings.ParamsName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return settings.ReadParams(nil), nil
	}
	if err != nil {
		return settings.Params{}, fmt.Errorf("cannot read ConfigMap %s: %w", settings.ParamsName, err)
	}
	params := settings.ReadParams(configMap.Data)
	return params, params.Err
}

// applyParams sets the flags that the command has and was not given. It returns those that it set.
func applyParams(flags *pflag.FlagSet, params settings.Params) ([]settings.ParamFlag, error) {
	var applied []settings.ParamFlag
	for _, param := range params.Flags {
		flag := flags.Lookup(param.Flag)
		if flag == nil || flag.Changed {
			continue
		}
		if err := flag.Value.Set(param.Value); err != nil {
			return nil, fmt.Errorf("correct key %s of ConfigMap %s: %w", param.Key, settings.ParamsName, err)
		}
		applied = append(applied, param)
	}
	return applied, nil
}

// withParams gives a copy of the flags, in which those that were not given follow argocd-cmd-params-cm.
// Each side of a diff has a ConfigMap of its own.
func (f inputFlags) withParams(given *pflag.FlagSet, params settings.Params) (inputFlags, error) {
	var result inputFlags
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	result.bindInputs(own)
	// Binding has set the defaults, which the values that were parsed now replace.
	result = f
	own.VisitAll(func(flag *pflag.Flag) { flag.Changed = given.Changed(flag.Name) })
	_, err := applyParams(own, params)
	return result, err
}
