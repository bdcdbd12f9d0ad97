package live

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"time"

	"golang.org/x/oauth2"
	clientauth "k8s.io/client-go/pkg/apis/clientauthentication/v1beta1"
	clientcmd "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"
)

const (
	// argoAuthProgram is the credential plugin in Argo CD's image.
	argoAuthProgram = "argocd-k8s-auth"
	// AuthCommand is this binary's command that stands in for it.
	AuthCommand = "k8s-auth"

	loginTimeout = 40 * time.Second
	// loginRetry keeps the requests to a cluster whose login fails from starting a process each.
	loginRetry = 5 * time.Second
	// tokenMargin renews a token before it ends.
	tokenMargin = time.Minute
)

// isBuiltIn reports whether this binary does a plugin's work. A program that has been added to the image goes first.
func isBuiltIn(plugin *clientcmd.ExecConfig) bool {
	_, err := exec.LookPath(plugin.Command)
	return err != nil && path.Base(plugin.Command) == argoAuthProgram
}

// builtInLogin does not leave the running to client-go, which would print the cause of a failure and not return it.
func builtInLogin(plugin *clientcmd.ExecConfig) transport.WrapperFunc {
	return transport.ResettableTokenSourceWrapTransport(transport.NewCachedTokenSource(&cloudLogin{plugin: plugin}))
}

// cloudLogin gets tokens from a child process, because each cluster has an environment of its own,
// and the clouds' libraries read the process's. Its caller makes one call at a time.
type cloudLogin struct {
	plugin   *clientcmd.ExecConfig
	err      error
	failedAt time.Time
}

// Token implements oauth2.TokenSource.
func (l *cloudLogin) Token() (*oauth2.Token, error) {
	if time.Since(l.failedAt) < loginRetry {
		return nil, l.err
	}
	token, err := l.run()
	if err != nil {
		l.err = fmt.Errorf("its login with %s failed: %w", argoAuthProgram, err)
		l.failedAt = time.Now()
		return nil, l.err
	}
	return token, nil
}

func (l *cloudLogin) run() (*oauth2.Token, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), loginTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, self, append([]string{AuthCommand}, l.plugin.Args...)...) //nolint:gosec // An admin's Secret gives them.
	command.Env = os.Environ()
	for _, variable := range l.plugin.Env {
		command.Env = append(command.Env, variable.Name+"="+variable.Value)
	}
	var complaint bytes.Buffer
	command.Stderr = &complaint

	output, err := command.Output()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("it exceeds the limit of %s", loginTimeout)
	}
	if err != nil {
		return nil, fmt.Errorf("%.1000s", cmp.Or(strings.TrimPrefix(strings.TrimSpace(complaint.String()), "error: "), err.Error()))
	}

	var credential clientauth.ExecCredential
	if json.Unmarshal(output, &credential) != nil || credential.Status == nil || credential.Status.ExpirationTimestamp == nil {
		return nil, errors.New("it gave no token: the first of its args must be aws, gcp or azure")
	}
	// A metadata service hands out the same token until shortly before its end, and is not asked for every request meanwhile.
	life := max(time.Until(credential.Status.ExpirationTimestamp.Time)-tokenMargin, loginRetry)
	return &oauth2.Token{AccessToken: credential.Status.Token, Expiry: time.Now().Add(life)}, nil
}
