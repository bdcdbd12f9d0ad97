package scm

import (
	"bytes"
	"cmp"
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
	base, err := parseAPI(strings.TrimSpace(config["baseUrl"]))
	if err != nil {
		return nil, fmt.Errorf("key baseUrl: %w", err)
	}
	body, err := json.Marshal(map[string]any{"applicationSetName": q.Set, "input": map[string]any{"parameters": json.RawMessage(q.Parameters)}})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base.JoinPath("api/v1/getparams.execute").String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	seconds, _ := strconv.Atoi(strings.TrimSpace(config["requestTimeout"]))
	client := &http.Client{
		Transport: source.NewTransport(nil), Timeout: cmp.Or(time.Duration(max(seconds, 0))*time.Second, pluginTimeout),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return readRows(response)
}

func (q Plugin) token(ctx context.Context, options Options, reference string) (string, error) {
	name, isReference := strings.CutPrefix(reference, "$")
	if !isReference {
		return "", errors.New("key token must be $key, for a key of Secret argocd-secret, or $secret:key")
	}
	key := Key{"argocd-secret", name}
	if secret, inner, found := strings.Cut(name, ":"); found {
		key = Key{secret, inner}
	}
	return readKey(ctx, options.secret, q.Namespace, key)
}

func readRows(response *http.Response) ([]byte, error) {
	if response.StatusCode/100 != 2 {
		return nil, statusError(response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil || len(body) == 0 {
		return []byte("[]"), err
	}
	var reply struct {
		Output *struct{ Parameters []map[string]json.RawMessage }
	}
	if json.Unmarshal(body, &reply) != nil || reply.Output == nil {
		return nil, fmt.Errorf(`its reply is not JSON like {"output": {"parameters": [{…}]}}, or exceeds the limit of %d MiB`, maxReplyBytes>>20)
	}
	return json.Marshal(append([]map[string]json.RawMessage{}, reply.Output.Parameters...))
}
