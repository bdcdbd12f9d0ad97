package live

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os/exec"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clientcmd "k8s.io/client-go/tools/clientcmd/api"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func restConfig(target settings.Cluster, local *rest.Config) (*rest.Config, error) {
	c := target.Config
	if target.Server == v1alpha1.InClusterServer {
		if c.BearerToken == "" && c.Username == "" {
			return rest.CopyConfig(local), nil
		}
		config := rest.AnonymousClientConfig(local)
		config.BearerToken, config.Username, config.Password = c.BearerToken, c.Username, c.Password
		return config, nil
	}
	config := &rest.Config{
		Host: target.Server, DisableCompression: c.DisableCompression, ExecProvider: credentialPlugin(c),
		TLSClientConfig: rest.TLSClientConfig{
			Insecure: c.TLS.Insecure, ServerName: c.TLS.ServerName, CAData: c.TLS.CAData, CertData: c.TLS.CertData, KeyData: c.TLS.KeyData,
		},
	}
	if c.TLS.Insecure {
		config.CAData = nil
	}
	if c.ProxyURL != "" {
		proxy, err := url.Parse(c.ProxyURL)
		if err != nil || proxy.Host == "" {
			return nil, errors.New("proxyUrl must be a URL, such as http://proxy.example.com:3128")
		}
		config.Proxy = http.ProxyURL(proxy)
	}
	if plugin := config.ExecProvider; plugin == nil {
		config.BearerToken, config.Username, config.Password = c.BearerToken, c.Username, c.Password
	} else if _, err := exec.LookPath(plugin.Command); err != nil {
		return nil, fmt.Errorf("the helper program %q is missing: add it to the controller's image. %s", plugin.Command, plugin.InstallHint)
	}
	return config, nil
}

func credentialPlugin(c settings.ClusterConfig) *clientcmd.ExecConfig {
	plugin := &clientcmd.ExecConfig{APIVersion: "client.authentication.k8s.io/v1beta1", InteractiveMode: clientcmd.NeverExecInteractiveMode}
	switch {
	case c.AWS != nil:
		plugin.Command, plugin.Args = "argocd-k8s-auth", []string{"aws", "--cluster-name", c.AWS.ClusterName}
		if c.AWS.RoleARN != "" {
			plugin.Args = append(plugin.Args, "--role-arn", c.AWS.RoleARN)
		}
		if c.AWS.Profile != "" {
			plugin.Args = append(plugin.Args, "--profile", c.AWS.Profile)
		}
	case c.Exec != nil:
		plugin.Command, plugin.Args, plugin.APIVersion = c.Exec.Command, c.Exec.Args, cmp.Or(c.Exec.APIVersion, plugin.APIVersion)
		plugin.InstallHint, plugin.ProvideClusterInfo = c.Exec.InstallHint, c.Exec.ProvideClusterInfo
		for _, name := range slices.Sorted(maps.Keys(c.Exec.Env)) {
			plugin.Env = append(plugin.Env, clientcmd.ExecEnvVar{Name: name, Value: c.Exec.Env[name]})
		}
		if len(c.Exec.Config) > 0 {
			plugin.Config = &runtime.Unknown{Raw: c.Exec.Config, ContentType: runtime.ContentTypeJSON}
		}
	default:
		return nil
	}
	return plugin
}
