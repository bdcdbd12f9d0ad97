package live

import (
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

// restConfig turns a cluster's Secret into a config that the caller may change.
func restConfig(target settings.Cluster, local *rest.Config) (*rest.Config, error) {
	if target.Server == v1alpha1.InClusterServer {
		return localConfig(target.Config, local), nil
	}
	return RemoteConfig(target.Server, target.Config)
}

// localConfig uses the controller's own credentials, unless the Secret has some.
func localConfig(secret settings.ClusterConfig, local *rest.Config) *rest.Config {
	if secret.BearerToken == "" && secret.Username == "" {
		return rest.CopyConfig(local)
	}
	config := rest.AnonymousClientConfig(local)
	setCredentials(config, secret)
	return config
}

// RemoteConfig connects to another cluster with the credentials in its Secret.
func RemoteConfig(server string, secret settings.ClusterConfig) (*rest.Config, error) {
	config := &rest.Config{
		Host:               server,
		DisableCompression: secret.DisableCompression,
		TLSClientConfig: rest.TLSClientConfig{
			Insecure:   secret.TLS.Insecure,
			ServerName: secret.TLS.ServerName,
			CertData:   secret.TLS.CertData,
			KeyData:    secret.TLS.KeyData,
		},
	}
	// client-go refuses a config that has both.
	if !secret.TLS.Insecure {
		config.CAData = secret.TLS.CAData
	}

	if secret.ProxyURL != "" {
		proxy, err := url.Parse(secret.ProxyURL)
		if err != nil || proxy.Host == "" {
			return nil, errors.New("proxyUrl must be a URL, such as http://proxy.example.com:3128")
		}
		config.Proxy = http.ProxyURL(proxy)
	}

	plugin := credentialPlugin(secret)
	if plugin == nil {
		setCredentials(config, secret)
		return config, nil
	}
	if isBuiltIn(plugin) {
		config.Wrap(builtInLogin(plugin))
		return config, nil
	}
	if _, err := exec.LookPath(plugin.Command); err != nil {
		return nil, fmt.Errorf("the helper program %q is missing: add it to the controller's image. %s",
			plugin.Command, plugin.InstallHint)
	}
	config.ExecProvider = plugin
	return config, nil
}

func setCredentials(config *rest.Config, secret settings.ClusterConfig) {
	config.BearerToken = secret.BearerToken
	config.Username = secret.Username
	config.Password = secret.Password
}

const defaultPluginAPIVersion = "client.authentication.k8s.io/v1beta1"

// credentialPlugin gives nil if the Secret names none.
func credentialPlugin(secret settings.ClusterConfig) *clientcmd.ExecConfig {
	switch {
	case secret.AWS != nil:
		return awsPlugin(secret.AWS)
	case secret.Exec != nil:
		return execPlugin(secret.Exec)
	}
	return nil
}

func awsPlugin(aws *settings.AWSConfig) *clientcmd.ExecConfig {
	args := []string{"aws", "--cluster-name", aws.ClusterName}
	if aws.RoleARN != "" {
		args = append(args, "--role-arn", aws.RoleARN)
	}
	if aws.Profile != "" {
		args = append(args, "--profile", aws.Profile)
	}
	return &clientcmd.ExecConfig{
		APIVersion:      defaultPluginAPIVersion,
		Command:         argoAuthProgram,
		Args:            args,
		InteractiveMode: clientcmd.NeverExecInteractiveMode,
	}
}

func execPlugin(given *settings.ExecConfig) *clientcmd.ExecConfig {
	plugin := &clientcmd.ExecConfig{
		APIVersion:         given.APIVersion,
		Command:            given.Command,
		Args:               given.Args,
		InstallHint:        given.InstallHint,
		ProvideClusterInfo: given.ProvideClusterInfo,
		InteractiveMode:    clientcmd.NeverExecInteractiveMode,
	}
	if plugin.APIVersion == "" {
		plugin.APIVersion = defaultPluginAPIVersion
	}
	for _, name := range slices.Sorted(maps.Keys(given.Env)) {
		plugin.Env = append(plugin.Env, clientcmd.ExecEnvVar{Name: name, Value: given.Env[name]})
	}
	if len(given.Config) > 0 {
		plugin.Config = &runtime.Unknown{Raw: given.Config, ContentType: runtime.ContentTypeJSON}
	}
	return plugin
}
