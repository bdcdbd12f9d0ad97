package scm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/internal/source"
)

const pluginTimeout = 30 * time.Second

// Plugin asks a generator plugin for its rows, as a JSON list.
type Plugin struct {
	// Namespace is the control plane, which holds the plugin's ConfigMap and token.
	Namespace, ConfigMap string
	Set                  string
	// Parameters is a JSON object.
	Parameters string
}

func (q Plugin) String() string { return "the rows of plugin " + q.ConfigMap }

func (q Plugin) ask(ctx context.Context, c *Cache) ([]byte, error) {
	config, err := c.options.Objects.ConfigMap(ctx, q.Namespace, q.ConfigMap)
	if err != nil {
		return nil, err
	}
	token, err := q.token(ctx, c.options, strings.TrimSpace(config["token"]))
	if err != nil {
		return nil, err
	}
	request, err := q.newRequest(ctx, strings.TrimSpace(config["baseUrl"]), token)
	if err != nil {
		return nil, err
	}

	client := newPluginClient(strings.TrimSpace(config["requestTimeout"]))
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return readRows(response)
}

func (q Plugin) newRequest(ctx context.Context, baseURL, token string) (*http.Request, error) {
	base, err := parseAPI(baseURL)
	if err != nil {
		return nil, fmt.Errorf("key baseUrl: %w", err)
	}
	body, err := json.Marshal(pluginRequest{ApplicationSetName: q.Set, Input: pluginInput{Parameters: []byte(q.Parameters)}})
	if err != nil {
		return nil, err
	}

	endpoint := base.JoinPath("api/v1/getparams.execute").String()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}

// newPluginClient follows no redirect, which could take the token elsewhere.
func newPluginClient(timeoutSeconds string) *http.Client {
	timeout := pluginTimeout
	if seconds, err := strconv.Atoi(timeoutSeconds); err == nil && seconds > 0 {
		timeout = time.Duration(seconds) * time.Second
	}
	return &http.Client{
		Transport:     source.NewTransport(nil),
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (q Plugin) token(ctx context.Context, options Options, reference string) (string, error) {
	name, isReference := strings.CutPrefix(reference, "$")
	if !isReference {
		return "", errors.New("key token must be $key, for a key of Secret argocd-secret, or $secret:key")
	}
	key := Key{Name: "argocd-secret", Key: name}
	if secret, inner, found := strings.Cut(name, ":"); found {
		key = Key{Name: secret, Key: inner}
	}
	return options.secretValue(ctx, q.Namespace, key, anySecretType)
}

func readRows(response *http.Response) ([]byte, error) {
	if response.StatusCode/100 != 2 {
		return nil, statusError(response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return nil, err
	}
	if len(body) == 0 {
		return []byte("[]"), nil
	}

	var reply struct {
		Output *struct{ Parameters []map[string]json.RawMessage }
	}
	if err := json.Unmarshal(body, &reply); err != nil || reply.Output == nil {
		return nil, fmt.Errorf(`its reply is not JSON like {"output": {"parameters": [{…}]}}, or exceeds the limit of %d MiB`,
			maxReplyBytes>>20)
	}
	if len(reply.Output.Parameters) == 0 {
		return []byte("[]"), nil
	}
	return json.Marshal(reply.Output.Parameters)
}

// pluginRequest is the body that Argo CD's plugin protocol posts.
type pluginRequest struct {
	ApplicationSetName string      `json:"applicationSetName"`
	Input              pluginInput `json:"input"`
}

type pluginInput struct {
	Parameters json.RawMessage `json:"parameters"`
}
