package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"
)

// authenticateLFS asks a repository's SSH server where its large files are, and for a token to get them with.
func (r *gitRemote) authenticateLFS(ctx context.Context) (lfsAction, error) {
	auth, err := r.auth()
	if err != nil {
		return lfsAction{}, err
	}
	config, err := auth.(gitssh.AuthMethod).ClientConfig()
	if err != nil {
		return lfsAction{}, err
	}
	address := net.JoinHostPort(r.endpoint.Host, strconv.Itoa(cmp.Or(r.endpoint.Port, gitssh.DefaultPort)))
	socket, err := dialSSH(ctx, address, r.endpoint.Proxy.URL)
	if err != nil {
		return lfsAction{}, err
	}
	defer socket.Close()
	// Closing is the only way to interrupt a read.
	stopWatchingContext := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer stopWatchingContext()

	connection, channels, requests, err := ssh.NewClientConn(socket, address, config)
	if err != nil {
		return lfsAction{}, err
	}
	session, err := ssh.NewClient(connection, channels, requests).NewSession()
	if err != nil {
		return lfsAction{}, err
	}
	output, err := session.StdoutPipe()
	if err != nil {
		return lfsAction{}, err
	}
	if err := session.Start("git-lfs-authenticate " + shellWord(r.endpoint.Path) + " download"); err != nil {
		return lfsAction{}, err
	}

	var action lfsAction
	if json.NewDecoder(io.LimitReader(output, maxLFSReplyBytes)).Decode(&action) != nil || action.Href == "" {
		return lfsAction{}, errors.New("git-lfs-authenticate gave no address over SSH: check that LFS is turned on, or use an https:// URL")
	}
	return action, nil
}

func dialSSH(ctx context.Context, address, socksProxy string) (net.Conn, error) {
	direct := &net.Dialer{Timeout: connectTimeout, Control: refuseLinkLocal}
	if socksProxy == "" {
		return direct.DialContext(ctx, "tcp", address)
	}
	through, err := url.Parse(socksProxy)
	if err != nil {
		return nil, err
	}
	dialer, err := proxy.FromURL(through, direct)
	if err != nil {
		return nil, err
	}
	return dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
}

var plainWord = regexp.MustCompile(`^[\w./~-]+$`)

// shellWord quotes only where it must, because git lfs does not quote, and not every server is a shell.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
