package gitserver

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"

	server "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// SSH is the way to a Server's repositories over SSH.
type SSH struct {
	// URL has no trailing slash.
	URL string
	// PrivateKey is the only key that the server accepts.
	PrivateKey string
	// KnownHosts is the server's line for a known_hosts file.
	KnownHosts string
}

// NewKey makes an SSH key, and gives it in PEM too.
func NewKey(t scope.T) (ssh.Signer, string) {
	_, key, err := ed25519.GenerateKey(nil)
	scope.Check(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	scope.Check(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	scope.Check(t, err)
	return signer, string(pem.EncodeToMemory(block))
}

// ServeSSH puts an SSH server in front of git upload-pack.
func (s *Server) ServeSSH() SSH {
	host, _ := NewKey(s.t)
	user, privateKey := NewKey(s.t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	scope.Check(s.t, err)

	daemon := &server.Server{
		HostSigners:      []server.Signer{host},
		Handler:          s.uploadPack,
		PublicKeyHandler: func(_ server.Context, key server.PublicKey) bool { return server.KeysEqual(key, user.PublicKey()) },
	}
	go func() { _ = daemon.Serve(listener) }()
	s.t.Cleanup(func() { _ = daemon.Close() })

	address := listener.Addr().String()
	return SSH{
		URL:        "ssh://git@" + address,
		PrivateKey: privateKey,
		KnownHosts: knownhosts.Line([]string{address}, host.PublicKey()),
	}
}

func (s *Server) uploadPack(session server.Session) {
	words := session.Command()
	if len(words) == 3 && words[0] == "git-lfs-authenticate" && words[2] == "download" {
		_, _ = fmt.Fprintf(session, `{"href": "%s/%s/info/lfs", "header": {"Authorization": %q}}`, s.URL, filepath.Base(words[1]), sshGrant)
		return
	}
	if len(words) != 2 || words[0] != "git-upload-pack" {
		_ = session.Exit(1)
		return
	}

	git := exec.CommandContext(session.Context(), "git", "upload-pack", filepath.Join(s.Root, filepath.Base(words[1])))
	git.Env = isolated
	git.Stdout = session
	git.Stderr = session.Stderr()

	// The client keeps its end open until git has exited.
	input, _ := git.StdinPipe()
	go func() {
		_, _ = io.Copy(input, session)
		_ = input.Close()
	}()
	if err := git.Run(); err != nil {
		_ = session.Exit(1)
	}
}
